//! A finished table, as Markdown, CSV and a plot.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

const MEAN: &str = "mean";

/// A measurement, or the reason why there is none.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// A measurement.
    Number(f64),
    /// Why there is none.
    Absent(String),
}

/// Named rows of one cell per column.
pub struct Table {
    /// The stem of its files' names.
    pub file: String,
    /// What the cells are.
    pub title: String,
    /// The heading of the rows' names.
    pub rows_are: &'static str,
    /// Whether the plot's scale is logarithmic.
    pub logarithmic: bool,
    /// The headings.
    pub columns: Vec<String>,
    /// Each row's name and cells.
    pub rows: Vec<(String, Vec<Cell>)>,
}

impl Cell {
    /// For a run that was not asked for.
    pub fn not_run() -> Self {
        Self::Absent("not run".to_owned())
    }

    /// For a figure that depends on an absent one.
    pub fn incomplete() -> Self {
        Self::Absent("incomplete".to_owned())
    }

    /// The measurement, if there is one.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Absent(_) => None,
        }
    }
}

/// Counts in full, and other numbers to four digits.
impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if number.fract() == 0.0 => write!(f, "{number}"),
            Self::Number(number) => {
                let decimals = (3.0 - number.abs().log10().floor()) as usize;
                write!(f, "{number:.decimals$}")
            }
            Self::Absent(reason) => f.write_str(reason),
        }
    }
}

/// Markdown, without the columns in which nothing was run.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.rows.iter().map(|(name, _)| name.clone());
        let mut columns = vec![(self.rows_are, names.collect::<Vec<_>>())];
        for (column, heading) in self.columns.iter().enumerate() {
            let cells = self.rows.iter().map(|(_, cells)| &cells[column]);
            if cells.clone().any(|cell| ![Cell::not_run(), Cell::incomplete()].contains(cell)) {
                columns.push((heading, cells.map(Cell::to_string).collect()));
            }
        }
        let mut lines = vec![String::new(); self.rows.len() + 2];
        for (heading, cells) in columns {
            let width = cells.iter().map(String::len).fold(heading.len().max(3), usize::max);
            let top = [heading.to_owned(), "-".repeat(width - 1) + ":"];
            for (line, text) in lines.iter_mut().zip(top.into_iter().chain(cells)) {
                *line += &format!("| {text:>width$} ");
            }
        }
        writeln!(f, "{}: {}\n\n{}|", self.file, self.title, lines.join("|\n"))
    }
}

impl Table {
    /// An empty table whose rows will be sets.
    pub fn new(file: impl Into<String>, title: &str) -> Self {
        let (file, title) = (file.into(), title.to_owned());
        Self { file, title, rows_are: "set", logarithmic: true, columns: vec![], rows: vec![] }
    }

    /// The arithmetic mean of each column.
    pub fn means(&self) -> Vec<Cell> {
        self.summary(|number| number, |mean| mean)
    }

    /// Adds a row of arithmetic means.
    pub fn with_mean(mut self) -> Self {
        self.rows.push((MEAN.to_owned(), self.means()));
        self
    }

    /// Adds a row of geometric means.
    pub fn with_geometric_mean(mut self) -> Self {
        self.rows.push(("geomean".to_owned(), self.summary(f64::ln, f64::exp)));
        self
    }

    /// A column with a gap gets no mean: leaving out its slowest sets would flatter it.
    fn summary(&self, each: fn(f64) -> f64, finish: fn(f64) -> f64) -> Vec<Cell> {
        let mean = |column: usize| {
            let numbers = self.rows.iter().map(|(_, cells)| cells[column].number().map(each));
            Some(Cell::Number(finish(numbers.sum::<Option<f64>>()? / self.rows.len() as f64)))
        };
        (0..self.columns.len())
            .map(|column| mean(column).unwrap_or_else(Cell::incomplete))
            .collect()
    }

    /// Swaps rows and columns.
    pub fn transposed(self, rows_are: &'static str) -> Self {
        let row = |(column, name): (usize, &String)| {
            (name.clone(), self.rows.iter().map(|(_, cells)| cells[column].clone()).collect())
        };
        let rows = self.columns.iter().enumerate().map(row).collect();
        let columns = self.rows.iter().map(|(name, _)| name.clone()).collect();
        Self { rows_are, columns, rows, ..self }
    }

    /// Writes the table's CSV and SVG files.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let mut csv = csv::Writer::from_path(folder.join(format!("{}.csv", self.file)))?;
        csv.write_field(self.rows_are)?;
        csv.write_record(&self.columns)?;
        for (name, cells) in &self.rows {
            csv.write_field(name)?;
            csv.write_record(cells.iter().map(Cell::to_string))?;
        }
        csv.flush()?;

        let path = folder.join(format!("{}.svg", self.file));
        let numbers = (0..self.columns.len()).flat_map(|column| self.points(column));
        let ends = numbers.map(|(_, y)| (y, y)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        match self.logarithmic {
            true => self.plot(&path, (low / 1.5..high * 1.5).log_scale()),
            false => self.plot(&path, low - 0.02..high + 0.02),
        }
    }

    fn points(&self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        let numbers = self.rows.iter().enumerate();
        let numbers =
            numbers.filter_map(move |(row, (_, cells))| Some((row, cells[column].number()?)));
        numbers.filter(|&(_, number)| number > 0.0 || !self.logarithmic)
    }

    /// A line per column, with a dot for each measurement. The legend has a panel of its own.
    fn plot<Y>(&self, path: &Path, scale: Y) -> Result<()>
    where
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let width = 90 * self.rows.len().max(7) as u32;
        let canvas = SVGBackend::new(path, (width + 330, 580)).into_drawing_area();
        canvas.fill(&WHITE)?;
        let (plot, legend) =
            canvas.titled(&self.title, ("sans-serif", 20))?.split_horizontally(width);
        let mut chart = ChartBuilder::on(&plot)
            .margin(10)
            .x_label_area_size(45)
            .y_label_area_size(60)
            .build_cartesian_2d((0..self.rows.len() - 1).into_segmented(), scale)?;
        let name = |place: &SegmentValue<usize>| match place {
            SegmentValue::CenterOf(row) => self.rows.get(*row).map(|(name, _)| name.clone()),
            _ => None,
        };
        chart
            .configure_mesh()
            .disable_x_mesh()
            .light_line_style(WHITE)
            .y_max_light_lines(1)
            .label_style(("sans-serif", 14))
            .x_desc(self.rows_are)
            .x_labels(self.rows.len() + 1)
            .x_label_formatter(&|place| name(place).unwrap_or_default())
            .y_label_formatter(&|&number| format!("{}", number as f32))
            .draw()?;
        for (column, name) in self.columns.iter().enumerate() {
            let colour =
                if name == MEAN { BLACK.to_rgba() } else { Palette99::pick(column).to_rgba() };
            let points = self.points(column).map(|(row, y)| (SegmentValue::CenterOf(row), y));
            chart.draw_series(LineSeries::new(points, colour.filled()).point_size(4))?;
            let y = 20 + 22 * column as i32;
            legend.draw(&Circle::new((10, y + 5), 5, colour.filled()))?;
            legend.draw(&Text::new(name.as_str(), (22, y), ("sans-serif", 14)))?;
        }
        Ok(canvas.present()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capped_run_is_named_and_spoils_the_mean() {
        let rows = [("a", [0.012_345, 1.0]), ("<b>", [2.0, f64::NAN])].map(|(name, numbers)| {
            let cell = |number: f64| match number.is_nan() {
                true => Cell::Absent("over 5 s".into()),
                false => Cell::Number(number),
            };
            (name.to_owned(), numbers.map(cell).to_vec())
        });
        let columns = vec!["fast".into(), "slow".into()];
        let table = Table { columns, rows: rows.into(), ..Table::new("times", "Times") };
        let folder = tempfile::tempdir().unwrap();
        let table = table.with_mean();
        assert!(table.to_string().ends_with("| mean |   1.006 | incomplete |\n"), "{table}");
        table.write(folder.path()).unwrap();
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
        let expected = "set,fast,slow\na,0.01235,1\n<b>,2,over 5 s\nmean,1.006,incomplete\n";
        assert_eq!(read("times.csv"), expected);
        // Four measurements, and two dots in the legend.
        assert_eq!(read("times.svg").matches("<circle").count(), 6);
        assert!(read("times.svg").contains("&lt;b&gt;"));
    }
}
