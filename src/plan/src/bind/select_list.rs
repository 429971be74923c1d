//! The select list: names for its items, and the expansion of `*`.

use basalt_compute::expr::Expr;
use basalt_types::{DataType, Position, Result, bail, error};
use sqlparser::ast::{
    self, ExcludeSelectItem, Ident, ObjectName, RenameSelectItem, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};

use super::expr::without_parentheses;
use super::location::Locate;
use super::scope::{Name, Scope, ScopeColumn};
use super::{Binder, refuse};
use crate::parse::{position, unsupported};

/// A column of a query's result.
pub struct Item {
    pub name: Name,
    pub expr: Expr,
    pub has_alias: bool,
}

/// The positions among `columns` of those that an option of `*` names.
fn named_in(columns: &[ScopeColumn], table: Option<&Ident>, column: &Ident) -> Result<Vec<usize>> {
    let (table, name) = (table.map(|table| Name::new(&table.value)), Name::new(&column.value));
    let is_named =
        |column: &ScopeColumn| column.name.key == name.key && table.iter().all(|table| table.key == column.table.key);
    let found: Vec<_> = (0..columns.len()).filter(|index| is_named(&columns[*index])).collect();
    if found.is_empty() {
        let error = error!(UnknownColumn, "Column \"{}\" is not among those of *", name.text);
        return Err(error.suggest(&name.text, columns.iter().map(|column| column.name.text.as_str()))).at(column);
    }
    Ok(found)
}

fn exclude(columns: &mut Vec<ScopeColumn>, names: &[ObjectName]) -> Result<()> {
    for name in names {
        let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let found = match parts[..] {
            [column] => named_in(columns, None, column)?,
            [table, column] => named_in(columns, Some(table), column)?,
            _ => return Err(unsupported("In EXCLUDE, a name with more than two parts")).at(name),
        };
        found.into_iter().rev().for_each(|index| drop(columns.remove(index)));
    }
    Ok(())
}

impl<'a> Binder<'a> {
    /// An empty list, as in a query that starts with FROM, means `*`.
    pub(super) fn select_list(&mut self, list: &'a [SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        if list.is_empty() {
            let columns = self.star_columns(None)?;
            items = self.star_items(columns, None)?;
        }
        for item in list {
            if let Some(unnested) = self.unnest_items(item)? {
                items.extend(unnested);
                continue;
            }
            match item {
                SelectItem::UnnamedExpr(syntax) => {
                    for (name, expr) in self.repeated(syntax, None)? {
                        items.push(Item {
                            name: name.unwrap_or_else(|| self.default_name(syntax)),
                            expr,
                            has_alias: false,
                        });
                    }
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    for (name, expr) in self.repeated(expr, Some(&alias.value))? {
                        items.push(self.aliased(expr, name.unwrap_or_else(|| Name::new(&alias.value))));
                    }
                }
                SelectItem::Wildcard(options) => items.extend(self.star(None, options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    items.extend(self.star(Some(super::names::parts(table)?.1), options).at(table)?);
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(expr), _) => {
                    return Err(unsupported(".* after an expression")).at(expr);
                }
                SelectItem::ExprWithAliases { expr, aliases: _ } => {
                    return Err(unsupported("A list of aliases for one value")).at(expr);
                }
            }
        }
        if items.is_empty() {
            bail!(InvalidQuery, "EXCLUDE leaves no column to select");
        }
        Ok(items)
    }

    fn aliased(&mut self, expr: Expr, name: Name) -> Item {
        self.frame().aliases.push((name.clone(), expr.clone()));
        Item { name, expr, has_alias: true }
    }

    /// A column keeps the spelling of its definition. Anything else is named by its text.
    pub(super) fn default_name(&self, syntax: &ast::Expr) -> Name {
        let parts = match without_parentheses(syntax) {
            ast::Expr::Identifier(name) => std::slice::from_ref(name),
            ast::Expr::CompoundIdentifier(parts) => parts,
            other => return Name::new(&self.spell(other)),
        };
        let mut names = parts.iter().rev().map(|part| Name::new(&part.value));
        let (name, table) = (names.next().unwrap_or_default(), names.next());
        let defined = self.frames.iter().rev().find_map(|frame| {
            frame.scope.find(table.as_ref(), &name).ok()?.map(|found| frame.scope.columns()[found].name.clone())
        });
        defined.unwrap_or(name)
    }

    fn star_columns(&mut self, table: Option<&Ident>) -> Result<Vec<ScopeColumn>> {
        let name = table.map(|table| Name::new(&table.value));
        let columns: Vec<_> = self.frame().scope.star(name.as_ref()).cloned().collect();
        match table {
            Some(record)
                if columns.is_empty() && matches!(self.column_type(None, record), Some(DataType::Struct(_))) =>
            {
                let record = self.column(None, record)?;
                let (names, fields): (Vec<_>, _) = self.fields_of(record)?.into_iter().unzip();
                Ok(Scope::of_table("", &names, fields).into_columns())
            }
            Some(table) if columns.is_empty() => Err(self.unknown_qualifier(&table.value)),
            None if columns.is_empty() => Err(error!(InvalidQuery, "SELECT * needs a FROM clause")),
            _ => Ok(columns),
        }
    }

    fn star_items(&mut self, columns: Vec<ScopeColumn>, position: Option<Position>) -> Result<Vec<Item>> {
        self.grow(columns.len())?;
        columns.iter().for_each(|column| self.note_read(self.frames.len() - 1, &column.expr, position));
        Ok(columns.into_iter().map(|ScopeColumn { name, expr, .. }| Item { name, expr, has_alias: false }).collect())
    }

    fn star(&mut self, table: Option<&Ident>, options: &'a WildcardAdditionalOptions) -> Result<Vec<Item>> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse(&[(opt_ilike.is_some(), "* ILIKE"), (opt_except.is_some(), "* EXCEPT"), (opt_alias.is_some(), "* AS")])?;
        let mut columns = self.star_columns(table)?;
        match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => exclude(&mut columns, std::slice::from_ref(name))?,
            Some(ExcludeSelectItem::Multiple(names)) => exclude(&mut columns, names)?,
            None => {}
        }
        let mut items = self.star_items(columns.clone(), position(wildcard_token.0.span.start))?;
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let ast::ReplaceSelectElement { expr, column_name, as_keyword: _ } = &**replacement;
            for index in named_in(&columns, None, column_name)? {
                let expr = self.expr(expr)?;
                items[index] = self.aliased(expr, Name::new(&column_name.value));
            }
        }
        let renames = match opt_rename {
            Some(RenameSelectItem::Single(rename)) => std::slice::from_ref(rename),
            Some(RenameSelectItem::Multiple(renames)) => renames,
            None => &[],
        };
        for ast::IdentWithAlias { ident, alias } in renames {
            for index in named_in(&columns, None, ident)? {
                (items[index].name, items[index].has_alias) = (Name::new(&alias.value), true);
            }
        }
        Ok(items)
    }
}
