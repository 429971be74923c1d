//! Acts on the predictor: spreads the rows of keys that heat, and brings those of keys that cool back home.

use basalt_compute::text::{display, excerpt};
use basalt_types::task::pause;
use basalt_types::{Result, Selection};

use super::routes::members;
use super::shape::{LEFT, RIGHT};
use super::store::Rows;
use super::{HotKey, StreamJoin};

impl StreamJoin {
    /// Takes samples of `rows`, which are of the input `side`.
    pub(super) async fn learn(&mut self, side: usize, rows: &Rows, mut samples: Vec<u32>) -> Result<()> {
        let Some(predictor) = self.predictor.as_mut().filter(|_| !samples.is_empty()) else { return Ok(()) };
        predictor.record(&mut samples, &rows.hashes);
        for row in samples {
            let hash = rows.hashes[row as usize];
            if !self.routes.has(hash) {
                let home = 1 << self.routes.home(hash);
                let name = self.key_text(side, rows, row as usize)?;
                self.routes.open(hash, name.into());
                self.store_anew(hash, [home; 2]).await?;
            }
        }
        self.cool().await
    }

    fn key_text(&mut self, side: usize, rows: &Rows, row: usize) -> Result<String> {
        let input = &mut self.inputs[side];
        let keys = input.keys.vectors(&rows.batch.slice(row..row + 1))?;
        let texts =
            keys.iter().zip(&input.key_types).map(|(key, data_type)| display(&key.value(0, data_type), data_type));
        Ok(excerpt(&Vec::from_iter(texts).join(", ")))
    }

    /// A key with many rows stays spread until enough of them have gone: a change should not pay for moving them, and
    /// its probes find more than enough to pay for their visits.
    async fn cool(&mut self) -> Result<()> {
        let Some(predictor) = self.predictor.as_mut().filter(|predictor| predictor.is_due_to_decay()) else {
            return Ok(());
        };
        let mut ended = Vec::new();
        for (place, route) in self.routes.all.iter().enumerate().filter(|(_, route)| predictor.has_cooled(route.hash)) {
            let stores = [LEFT, RIGHT].into_iter().flat_map(|side| self.groups.of(side));
            if stores.map(|joiner| joiner.store.slots_of(route.hash).len()).sum::<usize>() <= self.batch_rows {
                ended.push(place);
            }
        }
        predictor.decay();
        for route in self.routes.close(&ended) {
            self.store_anew(route.hash, route.holders).await?;
        }
        Ok(())
    }

    /// Takes the key's rows from `holders`, and stores them where its rows go now. No probe runs meanwhile.
    async fn store_anew(&mut self, hash: i64, holders: [u64; 2]) -> Result<()> {
        for side in [LEFT, RIGHT] {
            for holder in members(holders[side]) {
                let store = &self.groups.joiner(side, holder).store;
                let (slots, step) = (store.slots_of(hash).to_vec(), store.step_rows());
                for slots in slots.chunks(step) {
                    let Some(rows) = self.groups.joiner(side, holder).store.take(slots) else { continue };
                    let shares = self.routes.deal(side, &rows.hashes, &rows.weights).into_iter().enumerate();
                    for (number, share) in shares.filter(|(_, share)| !share.is_empty()) {
                        self.groups.joiner(side, number).store.add(&rows.select(&Selection::new(share)))?;
                    }
                    pause().await;
                }
                self.groups.joiner(side, holder).store.forget_taken(hash);
            }
        }
        Ok(())
    }

    pub(super) fn hot_keys(&self) -> impl Iterator<Item = HotKey> {
        self.predictor.iter().flat_map(|predictor| {
            self.routes.all.iter().map(|route| HotKey {
                key: route.name.clone(),
                share: predictor.share(route.hash),
                is_hot: !predictor.has_cooled(route.hash),
                joiners: route.holders.map(u64::count_ones),
            })
        })
    }
}
