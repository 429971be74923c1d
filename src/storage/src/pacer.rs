//! Pauses by the amount of work done, so that a large job yields often and a single row never does.

use basalt_types::task::pause;

#[derive(Default)]
pub struct Pacer {
    units: usize,
}

impl Pacer {
    /// A unit is the handling of one value or a few words of text: about ten nanoseconds at most.
    const UNITS_PER_STEP: usize = 32_768;
    /// What a call costs however few its values.
    const UNITS_PER_CALL: usize = 32;

    pub async fn advance(&mut self, units: usize) {
        self.units += units + Self::UNITS_PER_CALL;
        if self.units >= Self::UNITS_PER_STEP {
            self.units = 0;
            pause().await;
        }
    }
}
