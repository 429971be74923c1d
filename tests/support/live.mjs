/** Subscribes to a query. `next()` gives each result in turn, and rejects with what `onError` hears. Also for pages. */
export async function watch(db, sql, params, options) {
  const outcomes = [];
  let wake = () => {};
  const note = (outcome) => {
    outcomes.push(outcome);
    wake();
  };
  const onError = (error) => note({ error });
  const subscription = await db.live(sql, params, (result) => note({ result }), { ...options, onError });
  return {
    subscription,
    async next() {
      while (outcomes.length === 0) await new Promise((resolve) => (wake = resolve));
      const { result, error } = outcomes.shift();
      if (error) throw error;
      return result;
    },
  };
}
