use std::fs;
use std::path::{Path, PathBuf};

use crate::Outcome;

const USAGE: &str = "\
usage: basalt-bench FOLDER [OPTION…] [QUERY…]

FOLDER has schema.sql and a TABLE.csv for each table, as tpch-generate writes them. Only the tables that the queries
name are loaded. A QUERY is SQL, or a number for FOLDER/queries/qNN.sql; the default is 1 to 22. A numbered query is
checked against FOLDER/answers/qNN.txt where that exists.

  --threads N   threads for loading and queries (default 1)
  --repeats N   warm runs after the first (default 5)
  --rows        print each result
  --explain     print each plan
  --analyze     print each plan with its rows and times
  --json        print all times and answers as JSON, and no table";

pub struct Query {
    pub label: String,
    pub sql: String,
    pub published: Option<String>,
}

#[derive(Default)]
pub struct Arguments {
    pub folder: PathBuf,
    pub queries: Vec<Query>,
    pub threads: usize,
    pub repeats: usize,
    /// For each result to print, what goes before the query's text.
    pub shown: Vec<&'static str>,
    pub json: bool,
}

impl Arguments {
    pub fn parse(mut words: impl Iterator<Item = String>) -> Outcome<Self> {
        let folder = PathBuf::from(words.next().filter(|word| !word.starts_with("--")).ok_or(USAGE)?);
        let mut parsed = Self { folder, threads: 1, repeats: 5, ..Self::default() };
        while let Some(word) = words.next() {
            let mut count =
                || words.next().and_then(|count| count.parse().ok()).ok_or(format!("{word} needs a number"));
            match word.as_str() {
                "--threads" => parsed.threads = count()?,
                "--repeats" => parsed.repeats = count()?,
                "--rows" => parsed.shown.push(""),
                "--explain" => parsed.shown.push("EXPLAIN "),
                "--analyze" => parsed.shown.push("EXPLAIN ANALYZE "),
                "--json" => parsed.json = true,
                _ if word.starts_with("--") => return Err(USAGE.into()),
                _ => parsed.queries.push(match word.parse() {
                    Ok(number) => numbered(&parsed.folder, number)?,
                    Err(_) => Query { label: format!("SQL{}", parsed.queries.len() + 1), sql: word, published: None },
                }),
            }
        }
        if parsed.queries.is_empty() {
            parsed.queries = (1..=22).map(|number| numbered(&parsed.folder, number)).collect::<Outcome<_>>()?;
        }
        Ok(parsed)
    }
}

fn numbered(folder: &Path, number: u8) -> Outcome<Query> {
    let answer = folder.join(format!("answers/q{number:02}.txt"));
    let published = answer.exists().then(|| read(&answer)).transpose()?;
    Ok(Query { label: format!("Q{number}"), sql: read(&folder.join(format!("queries/q{number:02}.sql")))?, published })
}

pub fn read(path: &Path) -> Outcome<String> {
    Ok(fs::read_to_string(path).map_err(|cause| format!("{}: {cause}", path.display()))?)
}
