import { parseArgs } from "node:util";

const FORMATS = ["table", "csv", "csv-spreadsheet", "json", "jsonl", "parquet", "arrow"] as const;
export type Format = (typeof FORMATS)[number];

const DEFAULT_MAX_ROWS = 100;

export const USAGE = `Usage:
  basaltdb [DATABASE] [SQL | SCRIPT.sql] [options]
  basaltdb notebook [--port N] [--trino URL]

Runs the SQL, the script or standard input. With none of them, opens a shell.
DATABASE is a directory, made if it is missing. Without one, tables last until the command ends.

  basaltdb "SELECT city, count(*) FROM 'trips.parquet' GROUP BY city"
  basaltdb "FROM 'trips.csv'" --format parquet > trips.parquet

Options:
  -d, --database PATH   The database's directory; its passphrase, if any, is read from BASALT_KEY
  -f, --file PATH       A script to run
      --format NAME     ${FORMATS.join(", ")}; table on a terminal, else csv
      --csv, --json     Short for those formats
      --max-rows N      Rows shown in a table (${DEFAULT_MAX_ROWS})
      --threads N       Compute threads (one per core)
      --port N          The notebook's port
      --trino URL       A Trino cluster for the notebook, such as http://ann@127.0.0.1:8080;
                        the Authorization header, if it needs one, is read from BASALT_TRINO_AUTHORIZATION
  -h, --help
  -v, --version

Exit codes: 0 done, 1 a statement or file failed, 2 wrong arguments, 130 interrupted.`;

export class UsageError extends Error {}

export interface SqlCommand {
  name: "sql";
  database?: string;
  sql?: string;
  file?: string;
  format: Format;
  maxRows: number;
  threads?: number;
}

export type Command = SqlCommand | { name: "notebook"; port?: number; trino?: URL } | { name: "help" | "version" };

const OPTIONS = {
  database: { type: "string", short: "d" },
  file: { type: "string", short: "f" },
  format: { type: "string" },
  csv: { type: "boolean" },
  json: { type: "boolean" },
  "max-rows": { type: "string" },
  threads: { type: "string" },
  port: { type: "string" },
  trino: { type: "string" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

function wholeNumber(option: string, text: string | undefined, least = 0, most = Number.MAX_SAFE_INTEGER) {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new UsageError(`--${option} takes a whole number from ${least} to ${most}, not "${text}".`);
}

/** No message shows the address, which may hold a password. */
function clusterAddress(text: string | undefined): URL | undefined {
  if (text === undefined) return undefined;
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.search) throw new UsageError("--trino takes an HTTP or HTTPS URL, such as http://127.0.0.1:8080.");
  if (url.password) throw new UsageError("--trino takes no password. Put the header in BASALT_TRINO_AUTHORIZATION.");
  return url;
}

export function isBinary(format: Format): boolean {
  return format === "parquet" || format === "arrow";
}

function chooseFormat(asked: string[], isTerminal: boolean): Format {
  if (asked.length > 1) throw new UsageError(`Choose one format, not ${asked.join(" and ")}.`);
  const [name = isTerminal ? "table" : "csv"] = asked;
  const format = FORMATS.find((known) => known === name.toLowerCase());
  if (!format) throw new UsageError(`There is no format "${name}". The formats are ${FORMATS.join(", ")}.`);
  if (isTerminal && isBinary(format)) {
    throw new UsageError(`The format ${format} is binary. Redirect it to a file: > result.${format}`);
  }
  return format;
}

/** SQL has a space or a quote in it. A path with one goes after `--database` or `--file`, unless it is a script. */
function roleOf(argument: string): "file" | "sql" | "database" {
  if (/^.*\.sql$/i.test(argument)) return "file";
  return /[\s'(;]|^$/.test(argument) ? "sql" : "database";
}

function parse(given: string[]) {
  // SQL may start with a comment. A space in front keeps that from being read as an option.
  const args = given.map((argument) => (/^--(\s|.*[\r\n])/.test(argument) ? ` ${argument}` : argument));
  try {
    return parseArgs({ args, options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw new UsageError((error as Error).message);
  }
}

export function readCommand(args: string[], isTerminal: boolean): Command {
  const { values, positionals } = parse(args);
  if (values.help) return { name: "help" };
  if (values.version) return { name: "version" };
  if (positionals[0] === "notebook") {
    const extra = positionals[1] ?? Object.keys(values).find((option) => !["port", "trino"].includes(option));
    if (extra) throw new UsageError(`The notebook takes only --port and --trino, not "${extra}".`);
    return { name: "notebook", port: wholeNumber("port", values.port, 0, 65_535), trino: clusterAddress(values.trino) };
  }
  if (values.port) throw new UsageError("--port belongs to: basaltdb notebook");
  if (values.trino) throw new UsageError("--trino belongs to: basaltdb notebook. Here, use ATTACH in the SQL.");

  const formats = [values.format, values.csv && "csv", values.json && "json"];
  const command: SqlCommand = {
    name: "sql",
    database: values.database,
    file: values.file,
    format: chooseFormat(
      formats.filter((name) => typeof name === "string"),
      isTerminal,
    ),
    maxRows: wholeNumber("max-rows", values["max-rows"]) ?? DEFAULT_MAX_ROWS,
    threads: wholeNumber("threads", values.threads, 1, 64),
  };
  for (const argument of positionals) {
    const role = roleOf(argument);
    if (command[role] !== undefined) {
      throw new UsageError(`"${argument}" is one argument too many. Put the whole SQL in one pair of quotes.`);
    }
    command[role] = argument;
  }
  if (command.sql !== undefined && command.file) throw new UsageError("Give either SQL or a script, not both.");
  return command;
}
