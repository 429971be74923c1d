//! Gives the new rows of a query over streams, commit after commit.

use std::sync::Arc;

use basalt_stream::Feed;
use basalt_types::task::{wait_for, work};
use basalt_types::{Result, Value, bail};

use super::reader::Following;
use crate::run::Run;
use crate::task::{Output, without_panic};
use crate::{Connection, Statement, Summary, Task};

impl Connection {
    /// Starts a task that gives the rows of a query over streams as they are committed, from now on. It is
    /// [`Waiting`](crate::Step::Waiting) between commits, and ends only with an error or when it is dropped.
    pub fn subscribe(&self, statement: &Statement, parameters: Vec<Value>) -> Task {
        let (context, output) = (self.database().task_context(), Arc::<Output>::default());
        let run = Run::new(self.session.clone(), context.clone(), statement.clone(), parameters);
        let (opened, sent) = (without_panic(|| open(run)), output.clone());
        Task::new(&context, output, work(async move { deliver(opened?, &sent).await }))
    }
}

fn open(run: Run) -> Result<(Following, Feed)> {
    let catalog = run.session.committed();
    let Some((mut following, prepared)) = Following::plan(run, &catalog)? else {
        bail!(InvalidQuery, "Only a query that reads a stream can be subscribed to. For tables, use db.live");
    };
    let setup = following.run.limited_setup(&prepared);
    let feed = Feed::new(&following.query.plan, &Following::first(&catalog), &catalog, setup)?;
    following.begin(&[&feed], &catalog)?;
    Ok((following, feed))
}

async fn deliver((mut following, mut feed): (Following, Feed), output: &Output) -> Result<Summary> {
    output.describe(following.query.fields.clone());
    loop {
        let catalog = wait_for(|| Some(following.run.session.committed()).filter(|now| following.has_news(now))).await;
        following.check(&catalog)?;
        let mut rows = feed.rows(&following.seen, &catalog);
        while let Some(delta) = rows.next().await? {
            output.send(delta.rows).await;
        }
        drop(rows);
        following.note_read(&catalog);
    }
}
