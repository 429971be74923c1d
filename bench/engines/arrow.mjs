/** The Arrow libraries that tests and benchmarks exchange data with. */

export * as flechette from "@uwdata/flechette";
export * as apacheArrow from "apache-arrow-21";
