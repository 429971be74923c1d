/** The three adapters, each with the real library. */

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Kysely, Migrator, sql } from "kysely";
import { build } from "vite";
import { launch, serve } from "../support/browser.mjs";
import { createProject } from "./project.mjs";

let project;
let browser;
let Database;
let BasaltDialect;

before(async () => {
  [project, browser] = await Promise.all([createProject(), launch()]);
  await project.write({ "imports.js": 'export * from "basaltdb"; export * from "basaltdb/kysely";' });
  ({ Database, BasaltDialect } = await import(join(project.root, "imports.js")));
});

after(async () => {
  await browser?.close();
  await project?.remove();
});

const MIGRATIONS = {
  "1_cities": {
    up: (db) =>
      db.schema
        .createTable("city")
        .addColumn("id", "serial", (column) => column.primaryKey())
        .addColumn("name", "varchar(50)", (column) => column.notNull().unique())
        .addColumn("added", "timestamp", (column) => column.defaultTo(sql`now()`))
        .execute(),
    down: (db) => db.schema.dropTable("city").execute(),
  },
  "2_trips": {
    async up(db) {
      await db.schema
        .createTable("trip")
        .addColumn("city_id", "integer", (column) => column.references("city.id").onDelete("cascade"))
        .addColumn("fare", "decimal(6, 2)")
        .execute();
      await db.schema.createIndex("trip_city").on("trip").column("city_id").execute();
    },
    down: (db) => db.schema.dropTable("trip").execute(),
  },
};

async function migrated(context, migrations = MIGRATIONS) {
  const db = new Kysely({ dialect: new BasaltDialect({ database: () => Database.open() }) });
  context.after(() => db.destroy());
  const migrator = new Migrator({ db, provider: { getMigrations: async () => migrations } });
  return { db, migrator, ...(await migrator.migrateToLatest()) };
}

const tableNames = async (db) => (await db.introspection.getTables()).map(({ name }) => name);

test("Kysely migrates up and down, and a failed migration leaves nothing", async (context) => {
  const { db, migrator, error } = await migrated(context);
  assert.ifError(error);
  assert.deepEqual(await tableNames(db), ["city", "trip"]);
  assert.deepEqual((await db.introspection.getTables())[0].columns, [
    { name: "id", dataType: "INTEGER", isNullable: false, isAutoIncrementing: true, hasDefaultValue: true },
    { name: "name", dataType: "VARCHAR", isNullable: false, isAutoIncrementing: false, hasDefaultValue: false },
    { name: "added", dataType: "TIMESTAMP", isNullable: true, isAutoIncrementing: false, hasDefaultValue: true },
  ]);
  assert.ifError((await migrator.migrateDown()).error);
  assert.deepEqual(await tableNames(db), ["city"]);

  const broken = await migrated(context, { ...MIGRATIONS, "3_broken": { up: (db) => sql`FROM nowhere`.execute(db) } });
  assert.equal(broken.error.code, "UNKNOWN_TABLE");
  assert.deepEqual(await tableNames(broken.db), []);
});

test("Kysely writes, joins, streams and rolls back", async (context) => {
  const { db } = await migrated(context);
  const cities = await db
    .insertInto("city")
    .values([{ name: "Oslo" }, { name: "L'Aquila" }])
    .returning("id")
    .execute();
  assert.deepEqual(cities, [{ id: 1 }, { id: 2 }]);
  const trips = [1, 1, 2].map((city_id, at) => ({ city_id, fare: at + 0.5 }));
  assert.equal((await db.insertInto("trip").values(trips).executeTakeFirst()).numInsertedOrUpdatedRows, 3n);
  await db
    .insertInto("city")
    .values({ name: "Oslo" })
    .onConflict((on) => on.column("name").doNothing())
    .execute();
  const totals = db
    .selectFrom("trip")
    .innerJoin("city", "city.id", "trip.city_id")
    .select(({ fn }) => ["name", fn.sum("fare").as("total")])
    .where("name", "in", ["Oslo", "L'Aquila"])
    .groupBy("name")
    .orderBy("name");
  const expected = [
    { name: "L'Aquila", total: 2.5 },
    { name: "Oslo", total: 2 },
  ];

  const abandoned = db.transaction().execute(async (tx) => {
    assert.equal((await tx.deleteFrom("city").executeTakeFirst()).numDeletedRows, 2n);
    assert.deepEqual(await totals.execute(), expected);
    throw new Error("changed my mind");
  });
  await assert.rejects(abandoned, /changed my mind/);
  const tx = await db.startTransaction().execute();
  const saved = await tx.savepoint("before").execute();
  await saved.updateTable("trip").set({ fare: 0 }).execute();
  await saved.rollbackToSavepoint("before").execute();
  await tx.commit().execute();

  const streamed = [];
  for await (const row of totals.stream()) streamed.push(row);
  assert.deepEqual(streamed, expected);
});

async function openApp(context, name, script) {
  await project.write({
    [`${name}/index.html`]: '<body><script type="module" src="app.js"></script>',
    [`${name}/app.js`]: script,
  });
  const root = join(project.root, name);
  // React's development build runs each effect twice.
  const define = { "process.env.NODE_ENV": '"development"' };
  await build({ root, define, logLevel: "error", build: { minify: false, reportCompressedSize: false } });
  const server = await serve({ root: join(root, "dist") });
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.on(
    "console",
    (message) => message.type() === "error" && !/404/.test(message.text()) && errors.push(message.text()),
  );
  context.after(async () => {
    await page.close();
    await server.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(server.url);
  return page;
}

test("Mosaic cross-filters through its pre-aggregated tables", async (context) => {
  const page = await openApp(
    context,
    "mosaic",
    `import * as vg from "@uwdata/vgplot";
    import { Database } from "basaltdb";
    import { basaltConnector } from "basaltdb/mosaic";

    const db = await Database.open();
    await db.exec("CREATE TABLE flights AS SELECT (range % 200)::DOUBLE AS delay, range * 7 % 24 AS hour FROM range(100000)");
    vg.coordinator().databaseConnector(basaltConnector(db));
    const brush = vg.Selection.crossfilter();
    const histogram = (column) => vg.plot(
      vg.rectY(vg.from("flights", { filterBy: brush }), { x: vg.bin(column), y: vg.count() }),
      vg.intervalX({ as: brush }), vg.xDomain(vg.Fixed), vg.width(600), vg.height(200));
    const plots = ["delay", "hour"].map(histogram);
    document.body.append(...plots);
    Object.assign(window, { db, brush, drawn: () => [...plots[1].value.marks[0].data.columns.y].reduce((a, b) => a + Number(b), 0) });`,
  );
  await page.locator("svg .overlay").nth(1).waitFor();
  assert.equal(await page.evaluate(() => drawn()), 100_000);

  const { x, y, width, height } = await page.locator("svg .overlay").first().boundingBox();
  await page.mouse.move(x + width * 0.2025, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + width * 0.5025, y + height / 2);
  await page.mouse.up();
  const expected = await page.evaluate(async () => {
    return (await db.query("SELECT count(*) AS n FROM flights WHERE delay BETWEEN ? AND ?", brush.value)).rows[0].n;
  });
  assert.equal(expected, 30_000);
  await page.waitForFunction((expected) => drawn() === expected, expected);
  const asked = await page.evaluate(async () => (await db.query("SELECT sql FROM system.queries")).column(0));
  assert.ok(
    asked.some((text) => /^SELECT .* FROM "mosaic"\."preagg_/s.test(text)),
    asked.join("\n"),
  );
});

test("React follows commits and parameters, shows errors, and unsubscribes", async (context) => {
  const page = await openApp(
    context,
    "react",
    `import { Database } from "basaltdb";
    import { useLiveQuery } from "basaltdb/react";
    import { createElement as h, StrictMode } from "react";
    import { createRoot } from "react-dom/client";

    const db = await Database.open();
    await db.exec("CREATE TABLE trips AS FROM (VALUES ('Oslo', 3), ('Lima', 4)) t(city, fare)");
    function Total({ city }) {
      const { rows, isLoading, error } = useLiveQuery(db, "SELECT sum(fare) AS total FROM trips WHERE city IN ?", [[city]]);
      return h("output", null, isLoading ? "loading" : (error?.code ?? city + " " + rows[0].total));
    }
    const root = createRoot(document.body.appendChild(document.createElement("div")));
    Object.assign(window, { db, show: (city) => root.render(h(StrictMode, null, city ? h(Total, { city }) : "gone")) });
    show("Oslo");`,
  );
  const shows = (text) => page.getByText(text, { exact: true }).waitFor();
  const waiters = () => page.evaluate(async () => (await db.status()).waiters);
  await shows("Oslo 3");
  await page.evaluate(() => db.query("INSERT INTO trips VALUES ('Oslo', 10)"));
  await shows("Oslo 13");
  await page.evaluate(() => show("Lima"));
  await shows("Lima 4");
  assert.equal(await waiters(), 1);
  await page.evaluate(() => show());
  await shows("gone");
  assert.equal(await waiters(), 0);

  await page.evaluate(() => show("Lima"));
  await shows("Lima 4");
  await page.evaluate(() => db.query("DROP TABLE trips"));
  await shows("UNKNOWN_TABLE");
});
