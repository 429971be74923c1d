//! The dispatcher's rules of order and lifetime, on a clock that the test moves. The client's tests cover the encoding.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

const ENDLESS: &str = "SELECT sum(i % 7) FROM range(1000000000000000) r(i)";
const IDLE_MILLISECONDS: u64 = 60_000;

/// Every reading moves it on a little, so that slices end.
#[derive(Default)]
struct TestClock(AtomicU64);

impl Clock for TestClock {
    fn now(&self) -> Duration {
        Duration::from_micros(self.0.fetch_add(100, Relaxed))
    }

    fn unix_micros(&self) -> i64 {
        0
    }
}

struct Client {
    dispatcher: Dispatcher,
    clock: Arc<TestClock>,
    frames: Rc<RefCell<Vec<Vec<u8>>>>,
}

impl Client {
    fn new() -> Self {
        Self::with_memory_limit(1 << 30)
    }

    fn with_memory_limit(memory_limit: u64) -> Self {
        let (clock, frames) = (Arc::<TestClock>::default(), Rc::<RefCell<Vec<_>>>::default());
        let inbox = frames.clone();
        let post = Box::new(move |frame: &[u8]| inbox.borrow_mut().push(frame.to_vec()));
        Self {
            dispatcher: Dispatcher::open(Options { memory_limit, ..Options::with_clock(clock.clone()) }, post),
            clock,
            frames,
        }
    }

    fn run(&mut self, token: Token, mode: Mode, sql: &str) {
        let mut frame = Frame::new(token);
        frame.u8(0).f64(0.0).u8(mode as u8).u8(0).u32(IDLE_MILLISECONDS as usize).f64(0.0).text(sql).u32(0);
        self.dispatcher.request(frame.bytes());
    }

    fn more(&mut self, token: Token) {
        self.dispatcher.request(Frame::new(token).u8(3).bytes());
    }

    fn cancel(&mut self, token: Token) {
        self.dispatcher.request(Frame::new(token).u8(4).bytes());
    }

    /// Gives plenty of turns, and then the token of each frame that was sent, in order.
    fn answered(&mut self) -> Vec<Token> {
        for _ in 0..10 {
            self.dispatcher.turn();
        }
        self.frames.take().iter().map(|frame| Reader(frame).token().unwrap()).collect()
    }

    /// The code in the only frame that has been sent.
    fn failure(&mut self) -> String {
        let [frame] = self.frames.take().try_into().unwrap();
        let mut reader = Reader(&frame[8..]);
        assert_eq!(reader.u8(), Ok(Part::Failed as u8));
        reader.text().unwrap().into()
    }

    fn assert_idle(&mut self) {
        assert_eq!((self.dispatcher.turn(), self.dispatcher.calls.len()), (None, 0));
    }
}

#[test]
fn a_slow_read_holds_up_neither_reads_nor_writes() {
    let mut client = Client::new();
    client.run(1, Mode::Query, ENDLESS);
    client.run(2, Mode::Query, "CREATE TABLE t (a INT)");
    client.run(3, Mode::Query, "SELECT * FROM t");
    assert_eq!(client.answered(), [2, 3]);
    client.cancel(1);
    assert_eq!(client.failure(), "CANCELLED");
    client.assert_idle();
}

#[test]
fn calls_wait_for_an_earlier_write_until_it_is_cancelled() {
    let mut client = Client::new();
    client.run(1, Mode::Query, &format!("CREATE TABLE t AS {ENDLESS}"));
    client.run(2, Mode::Query, "SELECT 2");
    client.run(3, Mode::Query, "SELECT 3");
    assert!(client.answered().is_empty());
    client.cancel(2);
    client.cancel(1);
    assert_eq!(client.answered(), [2, 1, 3]);
    client.assert_idle();
}

#[test]
fn a_cursor_sends_one_page_for_each_request_and_expires_when_left() {
    let mut client = Client::new();
    client.run(1, Mode::Stream, "SELECT * FROM range(1000000000000)");
    assert_eq!(client.answered(), [1]);
    client.more(1);
    client.more(1);
    assert_eq!(client.answered(), [1]);
    assert!(client.dispatcher.turn().is_some_and(|rest| rest > Duration::from_secs(59)));
    client.clock.0.fetch_add(IDLE_MILLISECONDS * 1000, Relaxed);
    client.assert_idle();
    assert_eq!(client.failure(), "EXPIRED");
    assert_eq!(client.dispatcher.database.memory_used(), 0);
}

#[test]
fn a_write_that_has_committed_gives_its_rows_even_if_a_second_copy_would_pass_the_limit() {
    let mut client = Client::with_memory_limit(4 << 20);
    client.run(1, Mode::Discard, "CREATE TABLE t AS SELECT i FROM range(1000) r(i)");
    assert_eq!(client.answered(), [1]);
    client.run(2, Mode::Query, "DELETE FROM t RETURNING i || repeat('x', 2500)");
    while client.dispatcher.turn().is_some() {}
    let frames = client.frames.take();
    assert!(frames.iter().all(|frame| frame[8] != Part::Failed as u8));
    assert!(frames.concat().len() > 2_500_000);
}

#[test]
fn a_script_that_is_cancelled_just_after_a_commit_runs_no_further_statement() {
    let mut client = Client::new();
    let write = "CREATE TABLE t (i BIGINT); INSERT INTO t FROM range(100000) RETURNING i";
    client.run(1, Mode::Script, &format!("{write}; {ENDLESS}"));
    while !client.dispatcher.calls[&1].is_past_its_commit() {
        client.dispatcher.turn();
    }
    client.cancel(1);
    client.answered();
    client.assert_idle();
}

#[test]
fn requests_about_an_unknown_token_have_no_answer() {
    let mut client = Client::new();
    client.more(7);
    client.cancel(7);
    client.dispatcher.feed(7, b"a,b\n".into());
    assert!(client.answered().is_empty());
    client.assert_idle();
}

#[test]
fn a_frame_that_is_cut_short_fails_its_call() {
    let mut client = Client::new();
    client.dispatcher.request(Frame::new(1).u8(1).u32(100).bytes());
    assert_eq!(client.failure(), "INTERNAL");
    client.assert_idle();
}
