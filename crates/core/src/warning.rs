//! What a model file leaves in doubt. It is for the owner, who alone can settle it.

use std::fmt;

/// A reason why a model that loads could still score otherwise than its owner expects.
///
/// Its text names the doubt and the option that settles it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The trees test categories that the file does not name, so cells are taken as codes.
    #[non_exhaustive]
    UnnamedCategories {
        /// The columns of which that is so.
        columns: Vec<String>,
    },
    /// The trees after the best iteration of early stopping are left out.
    #[non_exhaustive]
    TreesLeftOut {
        /// The trees that are served.
        used: usize,
        /// The trees in the file.
        saved: usize,
    },
    /// A list of category names is given to the column that it fits best, but it fits another.
    #[non_exhaustive]
    NamesFitAnotherColumn {
        /// The categorical column that has the names.
        column: String,
        /// A numeric column that they fit too.
        other: String,
    },
    /// LightGBM 2.2 wrote this random forest, and its releases differ on what the trees' mean is.
    ForestOfLightGbm2,
    /// The trees are whole, but the lines after them, which name the categories, are cut off.
    EndIsMissing,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnnamedCategories { columns } => {
                let columns: Vec<_> = columns.iter().map(|name| format!("{name:?}")).collect();
                write!(
                    f,
                    "the file has no names for the categories of {}, so cells there must be the \
                     codes that training used: for an R factor or a pandas category, the level's \
                     position from 0, not the level itself; --category-codes confirms that they are",
                    columns.join(", ")
                )
            }
            Self::TreesLeftOut { used, saved } => write!(
                f,
                "only {used} of the file's {saved} trees are used, those up to its best_iteration, \
                 as in XGBoost's scikit-learn wrappers; if training went on after stopping early, \
                 or to match Booster.predict, use --all-trees"
            ),
            Self::NamesFitAnotherColumn { column, other } => write!(
                f,
                "the file does not tell which column its category names belong to, and they are \
                 taken to be those of {column:?}; if {other:?} was the pandas category, use \
                 --category-codes and give codes"
            ),
            Self::ForestOfLightGbm2 => f.write_str(
                "this random forest is scored as from LightGBM 2.2.3 on, with the link after the \
                 trees' mean; if an earlier release trained it, train it again",
            ),
            Self::EndIsMissing => f.write_str(
                "the file ends before its last line, where LightGBM names the categories of a data \
                 frame; copy all of it, or confirm with --category-codes that cells need no names",
            ),
        }
    }
}
