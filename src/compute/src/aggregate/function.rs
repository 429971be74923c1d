//! The aggregate functions that SQL can name.

use basalt_types::{Data, DataType, MAX_DECIMAL_PRECISION, Result, Vector, power_of_ten};

use super::fold::{self, FoldKind};
use super::statistics::Statistic;
use super::{Reduction, sum};
use crate::scalar::Signature;

/// A function's entry in the reference.
pub struct Declaration<F> {
    pub function: F,
    /// The shape of a call. It starts with the name.
    pub usage: &'static str,
    pub aliases: &'static [&'static str],
    pub description: &'static str,
}

pub(crate) const fn declare<F>(
    function: F,
    usage: &'static str,
    aliases: &'static [&'static str],
    description: &'static str,
) -> Declaration<F> {
    Declaration { function, usage, aliases, description }
}

impl<F: Copy> Declaration<F> {
    /// Looks a function up by its name or an alias, in any letter case.
    pub(crate) fn find(table: &[Self], name: &str) -> Option<F> {
        let is_named = |entry: &&Self| entry.names().any(|known| known.eq_ignore_ascii_case(name));
        table.iter().find(is_named).map(|entry| entry.function)
    }

    pub fn name(&self) -> &'static str {
        self.usage.split_once('(').map_or(self.usage, |(name, _)| name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<F> {
        std::iter::once(self.name()).chain(self.aliases.iter().copied())
    }
}

/// All ignore the rows in which an argument is NULL, but for those that [keep them](Self::keeps_nulls).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// With no argument, `count(*)`.
    Count,
    CountIf,
    Sum,
    Product,
    Avg,
    Min,
    Max,
    AnyValue,
    First,
    Last,
    /// The binder turns it into `First` or `Last`, with a filter.
    NotNull {
        last: bool,
    },
    /// The binder turns it into `First`, in the order of the second argument.
    ArgExtreme {
        greatest: bool,
        keeps_nulls: bool,
    },
    BoolAnd,
    BoolOr,
    BitAnd,
    BitOr,
    BitXor,
    ApproxCountDistinct,
    Statistic(Statistic),
    Median,
    QuantileCont,
    QuantileDisc,
    Mad,
    Mode,
    Entropy,
    StringAgg,
    List,
}

#[rustfmt::skip]
pub static FUNCTIONS: &[Declaration<AggregateFunction>] = {
    use self::Statistic::*;
    use AggregateFunction::*;
    &[
        declare(Count, "count(x)", &["count_star"], "The number of values; `count(*)` is the number of rows."),
        declare(CountIf, "count_if(condition)", &["countif"], "The number of true values."),
        declare(Sum, "sum(x)", &[], "The sum, exact for integers and decimals."),
        declare(Product, "product(x)", &[], "The product, as a DOUBLE."),
        declare(Avg, "avg(x)", &["mean"], "The mean of numbers, dates or timestamps."),
        declare(Min, "min(x)", &[], "The least value."),
        declare(Max, "max(x)", &[], "The greatest value."),
        declare(AnyValue, "any_value(x)", &[], "One of the values; with ORDER BY, the first."),
        declare(First, "first(x)", &["arbitrary"], "The value in the first row, even if it is NULL. Rows count in the order of their [designated timestamp](time-series.md), if they have one."),
        declare(Last, "last(x)", &[], "The value in the last row, even if it is NULL."),
        declare(NotNull { last: false }, "first_not_null(x)", &[], "The first value that is not NULL."),
        declare(NotNull { last: true }, "last_not_null(x)", &[], "The last value that is not NULL."),
        declare(ArgExtreme { greatest: false, keeps_nulls: false }, "arg_min(x, key)", &["argmin", "min_by"], "The `x` of the row with the least `key`."),
        declare(ArgExtreme { greatest: true, keeps_nulls: false }, "arg_max(x, key)", &["argmax", "max_by"], "The `x` of the row with the greatest `key`."),
        declare(ArgExtreme { greatest: false, keeps_nulls: true }, "arg_min_null(x, key)", &[], "Like `arg_min`, but `x` may be NULL."),
        declare(ArgExtreme { greatest: true, keeps_nulls: true }, "arg_max_null(x, key)", &[], "Like `arg_max`, but `x` may be NULL."),
        declare(BoolAnd, "bool_and(condition)", &["every"], "Whether all values are true."),
        declare(BoolOr, "bool_or(condition)", &[], "Whether some value is true."),
        declare(BitAnd, "bit_and(integer)", &[], "The bits that are set in every value."),
        declare(BitOr, "bit_or(integer)", &[], "The bits that are set in some value."),
        declare(BitXor, "bit_xor(integer)", &[], "The bits that are set in an odd number of values."),
        declare(StringAgg, "string_agg(text[, separator])", &["group_concat", "listagg"], "The values joined by the separator, a comma by default."),
        declare(List, "list(x)", &["array_agg"], "The values as a list, NULLs included."),
        declare(ApproxCountDistinct, "approx_count_distinct(x)", &[], "An estimate of the number of different values, with a standard error of 6.5%, in 256 bytes per group."),
        declare(Median, "median(x)", &[], "The middle value. Between two numbers, times or intervals it interpolates; otherwise it is the lower one."),
        declare(QuantileCont, "quantile_cont(x, fraction)", &[], "The quantile, interpolated. A negative fraction counts from the top."),
        declare(QuantileDisc, "quantile_disc(x, fraction)", &["quantile", "approx_quantile", "reservoir_quantile"], "The least value that this fraction of the values does not exceed. It is exact under every name."),
        declare(Mad, "mad(x)", &[], "The median distance of numbers from their median."),
        declare(Mode, "mode(x)", &[], "The most frequent value."),
        declare(Entropy, "entropy(x)", &[], "The entropy of the values' frequencies, in bits."),
        declare(Statistic(VarSamp), "var_samp(x)", &["variance"], "The sample variance."),
        declare(Statistic(VarPop), "var_pop(x)", &[], "The population variance."),
        declare(Statistic(StddevSamp), "stddev_samp(x)", &["stddev"], "The sample standard deviation."),
        declare(Statistic(StddevPop), "stddev_pop(x)", &["std"], "The population standard deviation."),
        declare(Statistic(Sem), "sem(x)", &[], "The standard error of the mean, from the population variance."),
        declare(Statistic(Skewness), "skewness(x)", &[], "The sample skewness."),
        declare(Statistic(Kurtosis), "kurtosis(x)", &[], "The sample excess kurtosis."),
        declare(Statistic(KurtosisPop), "kurtosis_pop(x)", &[], "The population excess kurtosis."),
        declare(Statistic(CovarSamp), "covar_samp(y, x)", &[], "The sample covariance."),
        declare(Statistic(CovarPop), "covar_pop(y, x)", &[], "The population covariance."),
        declare(Statistic(Corr), "corr(y, x)", &[], "Pearson's correlation."),
        declare(Statistic(RegrSlope), "regr_slope(y, x)", &[], "The slope of the least-squares line."),
        declare(Statistic(RegrIntercept), "regr_intercept(y, x)", &[], "The intercept of the least-squares line."),
        declare(Statistic(RegrR2), "regr_r2(y, x)", &[], "The share of the variance of `y` that the line explains."),
        declare(Statistic(RegrCount), "regr_count(y, x)", &[], "The number of pairs."),
        declare(Statistic(RegrAvgX), "regr_avgx(y, x)", &[], "The mean of `x` among the pairs."),
        declare(Statistic(RegrAvgY), "regr_avgy(y, x)", &[], "The mean of `y` among the pairs."),
        declare(Statistic(RegrSxx), "regr_sxx(y, x)", &[], "The sum of the squared deviations of `x`."),
        declare(Statistic(RegrSyy), "regr_syy(y, x)", &[], "The sum of the squared deviations of `y`."),
        declare(Statistic(RegrSxy), "regr_sxy(y, x)", &[], "The sum of the products of the deviations."),
    ]
};

impl AggregateFunction {
    /// Every name and alias.
    pub fn names() -> impl Iterator<Item = &'static str> {
        FUNCTIONS.iter().flat_map(Declaration::names)
    }

    pub fn find(name: &str) -> Option<Self> {
        Declaration::find(FUNCTIONS, name)
    }

    pub fn declaration(self) -> &'static Declaration<Self> {
        FUNCTIONS.iter().find(|entry| entry.function == self).expect("every function is declared")
    }

    pub fn name(self) -> &'static str {
        self.declaration().name()
    }

    /// The signature for these argument types, or `None` if the function does not take them.
    pub fn resolve(self, arguments: &[DataType]) -> Option<Signature> {
        use DataType::*;
        let is_number = |argument: &DataType| argument.is_numeric() || *argument == Null;
        let (arguments, result) = match (self, arguments) {
            (Self::Count, []) => (Vec::new(), BigInt),
            (Self::ArgExtreme { .. }, [value, _]) => (arguments.to_vec(), value.clone()),
            (Self::Statistic(statistic), _) if arguments.len() == statistic.arity() => {
                let result = if statistic == Statistic::RegrCount { UInteger } else { Double };
                (arguments.iter().all(is_number).then(|| vec![Double; arguments.len()])?, result)
            }
            (Self::QuantileCont, [value, fraction]) if is_number(fraction) => {
                let value = interpolated(value)?;
                (vec![value.clone(), Double], value)
            }
            (Self::QuantileDisc, [value, fraction]) if is_number(fraction) => {
                (vec![value.clone(), Double], value.clone())
            }
            (Self::StringAgg, [_] | [_, Varchar | Null]) => (vec![Varchar; arguments.len()], Varchar),
            (_, [argument]) => self.resolve_one(argument).map(|(argument, result)| (vec![argument], result))?,
            _ => return None,
        };
        Some(Signature { arguments, result })
    }

    fn resolve_one(self, argument: &DataType) -> Option<(DataType, DataType)> {
        use DataType::*;
        let same = |data_type: DataType| (data_type.clone(), data_type);
        Some(match (self, argument.clone()) {
            (Self::Count | Self::ApproxCountDistinct, argument) => (argument, BigInt),
            (Self::Entropy, argument) => (argument, Double),
            (Self::List, argument) if argument.nesting() < basalt_types::MAX_NESTING => {
                (argument.clone(), DataType::list_of(argument))
            }
            (Self::Min | Self::Max | Self::AnyValue | Self::First | Self::Last | Self::Mode, argument) => {
                same(argument)
            }
            (Self::NotNull { .. }, argument) => same(argument),
            (Self::Median, argument) => same(interpolated(&argument).unwrap_or(argument)),
            (Self::Mad, argument @ (Decimal { precision: ..=18, .. } | Float)) => same(argument),
            (Self::Mad | Self::Product, argument) if argument.is_numeric() || argument == Null => same(Double),
            (Self::BoolAnd | Self::BoolOr, Boolean | Null) => same(Boolean),
            (Self::CountIf, Boolean | Null) => (Boolean, HugeInt),
            (Self::BitAnd | Self::BitOr | Self::BitXor, Null) => same(BigInt),
            (Self::BitAnd | Self::BitOr | Self::BitXor, argument) if argument.is_integer() => same(argument),
            (Self::Sum | Self::Avg, argument) if argument.is_float() => same(Double),
            (Self::Avg, argument @ (Date | Timestamp | TimestampTz | Time)) => same(interpolated(&argument)?),
            (Self::Sum, argument @ Decimal { scale, .. }) => {
                (argument, Decimal { precision: MAX_DECIMAL_PRECISION, scale })
            }
            (Self::Sum | Self::Avg, argument) if argument.is_exact() || matches!(argument, Boolean | Null) => {
                (argument, if self == Self::Sum { HugeInt } else { Double })
            }
            _ => return None,
        })
    }

    /// Whether its second argument, if it has one, is the same for all rows.
    pub fn takes_constant(self) -> bool {
        matches!(self, Self::QuantileCont | Self::QuantileDisc | Self::StringAgg)
    }

    pub fn keeps_nulls(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::List)
    }

    /// Whether the order of the rows can change the result.
    pub fn minds_order(self) -> bool {
        self.keeps_nulls() || matches!(self, Self::StringAgg | Self::Mode)
    }

    /// Whether DISTINCT can change the result.
    pub fn counts_repeats(self) -> bool {
        use AggregateFunction::*;
        !matches!(self, Min | Max | AnyValue | First | Last | BoolAnd | BoolOr | BitAnd | BitOr | ApproxCountDistinct)
    }

    /// Whether it gives 0 for no rows, not NULL.
    pub fn counts(self) -> bool {
        matches!(self, Self::Count | Self::ApproxCountDistinct | Self::Entropy | Self::Statistic(Statistic::RegrCount))
    }

    /// What must be kept of the arguments' values. There is nothing for a function that needs them all, or their order.
    pub fn reductions(self) -> Vec<Reduction> {
        match self {
            Self::Count => vec![Reduction::Count],
            Self::Sum | Self::CountIf => vec![Reduction::Sum],
            Self::Avg => vec![Reduction::Sum, Reduction::Count],
            Self::Min | Self::BoolAnd => vec![Reduction::Min],
            Self::Max | Self::BoolOr => vec![Reduction::Max],
            Self::AnyValue => vec![Reduction::First],
            Self::Product => vec![Reduction::Fold(FoldKind::Product)],
            Self::BitAnd | Self::BitOr | Self::BitXor => vec![Reduction::Fold(FoldKind::Bits)],
            Self::ApproxCountDistinct => vec![Reduction::Fold(FoldKind::Sketch)],
            Self::Statistic(statistic) => vec![Reduction::Fold(statistic.fold())],
            _ => Vec::new(),
        }
    }

    /// The results, from the states of the [reductions](Self::reductions).
    pub fn finish(self, states: &[Vector], signature: &Signature) -> Result<Vector> {
        Ok(match self {
            Self::Sum => sum::check_fit(&states[0], &signature.result).map(|()| states[0].clone())?,
            Self::Avg if signature.result != DataType::Double => mean_time(&states[0], &states[1]),
            Self::Avg => mean(&states[0], &states[1], signature.arguments[0].scale()),
            Self::Product => fold::products(&states[0]),
            Self::BitAnd => fold::bits(&states[0], 0),
            Self::BitOr => fold::bits(&states[0], 1),
            Self::BitXor => fold::bits(&states[0], 2),
            Self::ApproxCountDistinct => fold::distinct_counts(&states[0]),
            Self::Statistic(statistic) => statistic.finish(&states[0]),
            _ => states[0].clone(),
        })
    }
}

/// The type that holds what lies between two values of this one.
pub(super) fn interpolated(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    match data_type {
        Date => Some(Timestamp),
        Float | Double | Decimal { .. } | Time | Interval => Some(data_type.clone()),
        _ if data_type.is_timestamp() => Some(data_type.clone()),
        _ => (data_type.is_integer() || *data_type == Null).then_some(Double),
    }
}

fn mean(sums: &Vector, counts: &Vector, scale: u8) -> Vector {
    let mut means: Vec<f64> = match sums.data() {
        Data::Floats(sums) => sums.to_vec(),
        Data::Ints(sums) => sums.values().iter().map(|&sum| sum as f64).collect(),
        _ => sums.wides().iter().map(|&sum| sum as f64).collect(),
    };
    let unit = power_of_ten(scale) as f64;
    means.iter_mut().zip(counts.ints().values().iter()).for_each(|(mean, &count)| *mean /= count as f64 * unit);
    Vector::from(means).with_validity(sums.validity().cloned())
}

/// To the nearest microsecond, and down from a half.
fn mean_time(sums: &Vector, counts: &Vector) -> Vector {
    let (totals, counts) = (sums.wides(), counts.ints().values());
    let mean = |(&sum, &count): (&i128, &i64)| (sum + i128::from((count - 1) / 2)).div_euclid(count.max(1).into());
    Vector::from_wides(totals.iter().zip(counts.iter()).map(mean).collect()).with_validity(sums.validity().cloned())
}
