CREATE SCHEMA shop;
CREATE TABLE shop.people (
  id INT AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR NOT NULL UNIQUE,
  credit DECIMAL(30,2) DEFAULT 5 CHECK (credit >= 0)
);
INSERT INTO shop.people (name, credit) SELECT 'person ' || i, i * 1000000000000000000.25 FROM range(40) t(i);
CREATE TABLE orders (person INT REFERENCES shop.people (id) ON DELETE CASCADE, note VARCHAR);
INSERT INTO orders VALUES (1, 'first'), (2, repeat('long ', 60)), (2, NULL);
CREATE TABLE kinds AS SELECT
  i, i * 1000 AS short, i * 100000 AS long, i * 10000000000 AS longer, i::HUGEINT * 100000000000000000000 AS huge,
  i % 2 = 0 AS flag, nullif(i, 3) / 4 AS real, 'kind ' || i % 3 AS coded, 'só ' || i AS plain, 'ab'::BLOB AS bytes,
  DATE '2024-02-28' + i::INT AS day, TIMESTAMP '2024-02-28 12:00:00' + INTERVAL (i) SECOND AS moment,
  TIME '01:02:03' AS hour, INTERVAL (i) MONTH AS span, '00000000-0000-4000-8000-000000000001'::UUID AS uuid,
  '{"a": 1}'::JSON AS document, [i, NULL] AS list, {'a': i, 'b': ['x']} AS record, NULL::VARCHAR AS nothing
FROM range(17) t(i);
DELETE FROM kinds WHERE i IN (1, 8, 9, 11);
CREATE VIEW rich (who) AS SELECT name FROM shop.people WHERE id > 38;
CREATE MATERIALIZED VIEW per_person AS SELECT person, count(*) AS orders FROM orders GROUP BY person;
CREATE STREAM clicks (page INT, ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND);
CREATE MATERIALIZED VIEW per_page AS SELECT page, count(*) AS clicks FROM clicks GROUP BY page;
INSERT INTO clicks VALUES (1, '2024-01-01 00:01:00'), (2, '2024-01-01 00:01:01');
-- The checkpoint is made here.
INSERT INTO clicks VALUES (1, '2024-01-01 00:00:00'), (1, '2024-01-01 00:01:02');
CREATE MACRO twice(x) AS 2 * x;
INSERT INTO shop.people (name) VALUES ('logged');
UPDATE kinds SET coded = 'changed' WHERE i = 4;
DELETE FROM shop.people WHERE id = 1;
CREATE INDEX by_credit ON shop.people (credit);
CREATE TABLE gone AS SELECT 1 AS n;
DROP TABLE gone;
