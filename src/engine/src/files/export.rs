//! Turns the rows of any statement into the pieces of a file.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Poll;

use basalt_formats::{ExportOptions, Exporter, Host};
use basalt_types::task::{Work, work};
use basalt_types::{Batch, DataType, Field, Result, TaskContext, Texts, Value, Vector};

use crate::task::Output;
use crate::{Connection, Statement, Summary, Task};

impl Connection {
    /// Like [`Connection::start`], but each row is the next piece of a file, as one BLOB. A statement without columns
    /// gives none.
    pub fn start_export(&self, statement: &Statement, parameters: Vec<Value>, options: ExportOptions) -> Task {
        self.start_export_on(self.database().host(), statement, parameters, options)
    }

    pub(crate) fn start_export_on(
        &self,
        host: Arc<dyn Host>,
        statement: &Statement,
        parameters: Vec<Value>,
        options: ExportOptions,
    ) -> Task {
        let (context, rows, pieces) =
            (self.database().task_context(), Arc::<Output>::default(), Arc::<Output>::default());
        let running = self.run(host, statement, parameters, &context, &rows);
        pieces.describe(Arc::new([Field { name: "bytes".into(), data_type: DataType::Blob }]));
        Task::new(&context, pieces.clone(), work(export(running, rows, pieces, options, context.clone())))
    }
}

async fn export(
    mut running: Work<'static, Summary>,
    rows: Arc<Output>,
    pieces: Arc<Output>,
    options: ExportOptions,
    context: TaskContext,
) -> Result<Summary> {
    let mut exporter = None;
    loop {
        let next = poll_fn(|waker| {
            let state = running.as_mut().poll(waker);
            if rows.has_committed() {
                pieces.note_commit();
            }
            rows.take().map_or(state.map(ControlFlow::Break), |batch| Poll::Ready(ControlFlow::Continue(batch)))
        });
        let next = match next.await {
            ControlFlow::Break(Err(error)) => return Err(error),
            ControlFlow::Break(summary) if rows.fields().is_empty() => return summary,
            next => next,
        };
        let mut writer = exporter.take().map_or_else(|| Exporter::new(rows.fields(), &options, &context), Ok)?;
        match next {
            ControlFlow::Continue(batch) => send(writer.write(&batch).await?, &pieces).await,
            ControlFlow::Break(summary) => {
                send(writer.finish().await?, &pieces).await;
                return summary;
            }
        }
        exporter = Some(writer);
    }
}

async fn send(piece: Vec<u8>, pieces: &Output) {
    const LONGEST_PIECE: usize = 4 << 20;
    for piece in piece.chunks(LONGEST_PIECE) {
        pieces.send(Batch::new([Vector::from(Texts::from_iter([piece]))], 1)).await;
    }
}
