//! Lets a call's work, on any thread, ask its client for something and wait for the reply without blocking.
//!
//! A question goes out as a [`Part::Question`]. The client sends a `reply` request with its number, and then the bytes
//! as a chunk of input; the number 0 wants no reply. A client that cannot answer cancels the call, and reports its own error.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use basalt_formats::{ByteSource, Bytes, Clusters, Host, NewFile};
use basalt_types::task::{Work, lock, wait_for, work};
use basalt_types::{Budget, Result};

use super::Post;
use super::wire::{Frame, Part, Reader, malformed};

/// The topics are answered in `pkg/src/files/errands.ts`.
#[derive(Default)]
pub struct Question {
    pub topic: &'static str,
    pub text: String,
    pub numbers: [u64; 3],
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct Exchange {
    asked: u32,
    unsent: Vec<(u32, Question)>,
    /// Has an entry for as long as somebody waits.
    replies: BTreeMap<u32, Option<Vec<u8>>>,
}

#[derive(Clone)]
pub struct Questions {
    exchange: Arc<Mutex<Exchange>>,
    budget: Budget,
}

struct Awaited<'a>(&'a Questions, u32);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        lock(&self.0.exchange).replies.remove(&self.1);
    }
}

impl Questions {
    pub fn new(budget: Budget) -> Self {
        Self { exchange: Arc::default(), budget }
    }

    pub async fn ask(&self, question: Question) -> Vec<u8> {
        let awaited = {
            let exchange = &mut *lock(&self.exchange);
            exchange.asked += 1;
            exchange.unsent.push((exchange.asked, question));
            exchange.replies.insert(exchange.asked, None);
            Awaited(self, exchange.asked)
        };
        wait_for(|| lock(&self.exchange).replies.get_mut(&awaited.1)?.take()).await
    }

    pub fn tell(&self, notice: Question) {
        lock(&self.exchange).unsent.push((0, notice));
    }

    /// Sends the new questions in frames of their own, on the token of `answer`.
    pub fn send(&self, answer: &Frame, post: &mut Post) {
        let unsent = std::mem::take(&mut lock(&self.exchange).unsent);
        for (number, Question { topic, text, numbers, bytes }) in unsent {
            let mut frame = answer.on_same_token();
            frame.part(Part::Question).u32(number as usize).text(topic).text(&text);
            numbers.into_iter().for_each(|number| _ = frame.f64(number as f64));
            post(frame.u32(bytes.len()).raw(&bytes).bytes());
        }
    }

    pub fn awaits_reply(&self) -> bool {
        lock(&self.exchange).replies.values().any(Option::is_none)
    }

    pub fn take_reply(&self, number: u32, bytes: Vec<u8>) {
        lock(&self.exchange).replies.entry(number).and_modify(|reply| *reply = Some(bytes));
    }

    /// Gives the handle by which the client knows the file, and its size.
    async fn open_file(&self, topic: &'static str, name: &str) -> Result<ClientFile> {
        let reply = self.ask(Question { topic, text: name.into(), ..Question::default() }).await;
        let mut reader = Reader(&reply);
        Ok(ClientFile { questions: self.clone(), handle: reader.f64()? as u64, size: reader.f64()? as u64 })
    }
}

impl Host for Questions {
    fn clusters(&self) -> Result<&dyn Clusters> {
        Ok(self)
    }

    fn open<'a>(&'a self, name: &'a str) -> Work<'a, Arc<dyn ByteSource>> {
        work(async { Ok(Arc::new(self.open_file("open", name).await?) as _) })
    }

    fn list<'a>(&'a self, folder: &'a str, depth: u32) -> Work<'a, Vec<String>> {
        work(async move {
            let reply = self
                .ask(Question { topic: "list", text: folder.into(), numbers: [depth.into(), 0, 0], bytes: Vec::new() })
                .await;
            let mut reader = Reader(&reply);
            (0..reader.u32()?).map(|_| reader.text().map(String::from)).collect()
        })
    }

    fn create<'a>(&'a self, name: &'a str) -> Work<'a, Box<dyn NewFile>> {
        work(async { Ok(Box::new(self.open_file("create", name).await?) as _) })
    }

    fn decode<'a>(&'a self, encoding: &'a str, bytes: Vec<u8>) -> Work<'a, Vec<u8>> {
        work(async { Ok(self.ask(Question { topic: "decode", text: encoding.into(), numbers: [0; 3], bytes }).await) })
    }
}

struct ClientFile {
    questions: Questions,
    handle: u64,
    size: u64,
}

impl ClientFile {
    async fn ask(&self, topic: &'static str, range: Range<u64>, bytes: Vec<u8>) -> Vec<u8> {
        self.questions
            .ask(Question { topic, text: String::new(), numbers: [self.handle, range.start, range.end], bytes })
            .await
    }
}

/// A live query opens its files again and again in one call.
impl Drop for ClientFile {
    fn drop(&mut self) {
        self.questions.tell(Question { topic: "close", numbers: [self.handle, 0, 0], ..Question::default() });
    }
}

impl ByteSource for ClientFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn fetch(&self, range: Range<u64>) -> Work<'_, Bytes> {
        work(async move {
            let length = range.end - range.start;
            let memory = self.questions.budget.reserve_buffer("reading a file", length)?;
            let bytes = if length == 0 { Vec::new() } else { self.ask("read", range, Vec::new()).await };
            if bytes.len() as u64 == length { Ok(Bytes::new(bytes, memory)) } else { Err(malformed()) }
        })
    }
}

impl NewFile for ClientFile {
    fn write(&mut self, bytes: Vec<u8>) -> Work<'_, ()> {
        work(async { Ok(_ = self.ask("write", 0..0, bytes).await) })
    }

    fn save(&mut self) -> Work<'_, ()> {
        work(async { Ok(_ = self.ask("save", 0..0, Vec::new()).await) })
    }
}
