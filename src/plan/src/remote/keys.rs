//! A remote query's final text, in which the keys of joins that run here filter the cluster's tables.

use basalt_types::{DataType, Value, Vector};

use super::sql::{KeyFilter, LONGEST_STATEMENT};
use super::values::{from_json_shape, is_shared, literal, write_json};
use super::{RemoteQuery, Sql, sql};
use crate::logical::JoinFilterId;

/// Of more keys, only the least and the greatest travel.
pub const MOST_KEYS: usize = 100_000;
/// Trino skips files by a list of literals, but plans each of them by itself.
const MOST_LISTED: usize = 1000;

impl RemoteQuery {
    pub(super) fn sql(&self) -> Sql {
        let item = |column: &crate::logical::Column| {
            // A zone's name would not tell apart the two times that its clocks show twice.
            let form = if column.data_type == DataType::TimestampTz { "$0 AT TIME ZONE 'UTC'" } else { "$0" };
            sql!(form, self.select.column(column.id))
        };
        self.select.giving(self.columns.iter().map(item).collect(), true)
    }

    /// `offered` gives the keys of a join, in any order and with repeats.
    pub fn text<'a>(&self, offered: &dyn Fn(JoinFilterId) -> Option<&'a Vector>) -> String {
        let query = self.sql();
        let mut room = LONGEST_STATEMENT.saturating_sub(query.size);
        query.render_with(&mut |filter| {
            let among_keys = condition(filter, offered(filter.id)?, &mut room)?;
            Some(if filter.keeps_nulls { sql!("($0 OR $1 IS NULL)", among_keys, filter.column) } else { among_keys })
        })
    }

    /// The text as far as it is known before the run.
    pub(crate) fn shown(&self, is_offered: &dyn Fn(JoinFilterId) -> bool) -> String {
        self.sql().render_with(&mut |KeyFilter { id, column, data_type, .. }| {
            (is_offered(*id) && travels(data_type)).then(|| sql!("$0 IN (#$1)", column, Sql::number(id.0.into())))
        })
    }
}

fn travels(data_type: &DataType) -> bool {
    is_shared(data_type) && !data_type.is_float()
}

fn condition(KeyFilter { column, data_type, .. }: &KeyFilter, values: &Vector, room: &mut usize) -> Option<Sql> {
    // Reading them does not pause, and a side this large is no small table.
    if !travels(data_type) || values.len() > 2 * MOST_KEYS {
        return None;
    }
    // The other side's type may be wider.
    let (least, greatest) = data_type.integer_range().unwrap_or_default();
    let can_match =
        |key: &Value| !key.is_null() && key.stored_integer().is_none_or(|stored| (least..=greatest).contains(&stored));
    let mut keys = Vec::from_iter((0..values.len()).map(|row| values.value(row, data_type)).filter(can_match));
    keys.sort_unstable_by(|one, other| one.compare(other).expect("no key is NULL"));
    keys.dedup();
    let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return Some(sql!("false")) };
    let range = sql!("$0 BETWEEN $1 AND $2", column, literal(first, data_type)?, literal(last, data_type)?);
    let exact = match keys.len() {
        ..=MOST_LISTED => {
            let listed = keys.iter().map(|key| literal(key, data_type)).collect::<Option<_>>()?;
            Some(sql!("$0 IN ($1)", column, Sql::list(listed)))
        }
        count if count <= MOST_KEYS => {
            let mut json = Vec::new();
            for key in &keys {
                json.push(if json.is_empty() { b'[' } else { b',' });
                write_json(&mut json, key, data_type);
            }
            let (json, key) =
                (Sql::text(&(String::from_utf8(json).ok()? + "]")), from_json_shape(&sql!("k.k"), data_type)?);
            Some(sql!(
                "$0 AND $1 IN (SELECT $2 FROM UNNEST(CAST(JSON $3 AS array(varchar))) k(k))",
                range,
                column,
                key,
                json
            ))
        }
        _ => None,
    };
    exact
        .into_iter()
        .chain([range])
        .find(|condition| room.checked_sub(condition.render().len()).map(|left| *room = left).is_some())
}
