/** Made-up bicycle rides. Remainders of polynomials stand in for random numbers, so that every visit gets the same. */

import { type Fragment, sql } from "basaltdb";

export const SAMPLE_NAME = "generated_rides";

export function createSample(table: string): Fragment {
  return sql`
    CREATE TABLE ${sql.id(table)} AS
    SELECT
      n + 1 AS ride,
      TIMESTAMP '2025-01-01 00:00:00' + (n * 31 + a % 31) * INTERVAL '1 second' AS started_at,
      CASE
        WHEN a % 100 < 34 THEN 'Amsterdam'
        WHEN a % 100 < 59 THEN 'Copenhagen'
        WHEN a % 100 < 77 THEN 'Paris'
        WHEN a % 100 < 91 THEN 'Oslo'
        ELSE 'Lisbon'
      END AS city,
      b % 100 < 20 + a % 100 // 2 AS electric,
      CAST(0.4 + (b % 997) * (b % 89) * (150 - a % 100) / 1000000 AS DECIMAL(5, 2)) AS kilometres,
      CAST(1.5 + (b % 997) * (b % 89) * (90 + a % 100) / 2000000 AS DECIMAL(6, 2)) AS fare,
      CASE WHEN b % 7 > 1 THEN 5 - (a % 11) * (b % 13) // 30 END AS rating
    FROM (
      SELECT
        range AS n,
        (range * range * 7919 + range * 104729 + 611953) % 1000003 AS a,
        (range * range * 6007 + range * 350377 + 224737) % 999983 AS b
      FROM range(1000000)
    ) seeds`;
}

export function sampleQuery(table: string): string {
  return `-- These rides are generated: none of them happened.
SELECT city, count(*) AS rides, round(avg(kilometres), 2) AS average_km, sum(fare) AS revenue
FROM ${sql.id(table).text}
GROUP BY city
ORDER BY rides DESC`;
}
