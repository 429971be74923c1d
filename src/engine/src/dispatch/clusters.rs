//! The questions about clusters. They are answered in `pkg/src/attachments.ts`.

use basalt_formats::{Clusters, Page, Pages};
use basalt_types::task::{Work, work};

use super::questions::{Question, Questions};
use super::wire::Reader;

fn about(topic: &'static str, name: &str, bytes: Vec<u8>) -> Question {
    Question { topic, text: name.into(), numbers: [0; 3], bytes }
}

impl Clusters for Questions {
    fn attach<'a>(
        &'a self,
        name: &'a str,
        options: Option<&'a [(String, String)]>,
    ) -> Work<'a, Option<(String, String)>> {
        work(async move {
            let Some(options) = options else {
                self.ask(about("detach", name, Vec::new())).await;
                return Ok(None);
            };
            let mut bytes = (options.len() as u32).to_le_bytes().to_vec();
            for text in options.iter().flat_map(|(key, value)| [key, value]) {
                bytes.extend((text.len() as u32).to_le_bytes());
                bytes.extend(text.bytes());
            }
            let reply = self.ask(about("attach", name, bytes)).await;
            let mut reader = Reader(&reply);
            Ok(Some((reader.text()?.into(), reader.text()?.into())))
        })
    }

    fn start<'a>(&'a self, name: &'a str, statement: String, is_optional: bool) -> Work<'a, Box<dyn Pages>> {
        work(async move {
            let question =
                Question { numbers: [is_optional.into(), 0, 0], ..about("remote start", name, statement.into()) };
            let handle = Reader(&self.ask(question).await).f64()? as u64;
            Ok(Box::new(ClientQuery { questions: self.clone(), handle }) as _)
        })
    }

    fn run_at_end<'a>(&'a self, name: &'a str, statement: String) -> Work<'a, ()> {
        work(async { Ok(_ = self.ask(about("remote cleanup", name, statement.into())).await) })
    }
}

struct ClientQuery {
    questions: Questions,
    handle: u64,
}

impl ClientQuery {
    fn question(&self, topic: &'static str) -> Question {
        Question { topic, numbers: [self.handle, 0, 0], ..Question::default() }
    }
}

impl Pages for ClientQuery {
    fn next(&mut self) -> Work<'_, Page> {
        work(async {
            let reply = self.questions.ask(self.question("remote page")).await;
            let mut reader = Reader(&reply);
            Ok(Page { fraction_done: reader.f64()?, is_last: reader.u8()? != 0, json: reader.0.to_vec() })
        })
    }
}

impl Drop for ClientQuery {
    fn drop(&mut self) {
        self.questions.tell(self.question("remote close"));
    }
}
