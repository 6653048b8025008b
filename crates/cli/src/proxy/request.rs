//! Reads a request's tensors, from JSON or from the bytes that follow it.
//!
//! Any JSON value and any bytes are a cell. Only the binding may find one unreadable.

use std::borrow::Cow;

use hyper::header::HeaderName;
use serde::Deserialize;
use serde_json::Value;
use silentwood::binding::{Cell, Excerpt};
use silentwood_core::import::strict_json;

use super::failure::Failure;

pub const JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

#[derive(Deserialize)]
pub struct Request {
    pub id: Option<String>,
    pub parameters: Option<Parameters>,
    pub outputs: Option<Vec<Wanted>>,
    inputs: Vec<Input>,
}

/// Those of a request, of an input and of an output.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Parameters {
    pub contributions: bool,
    pub reasons: Option<usize>,
    pub binary_data_output: bool,
    pub binary_data: Option<bool>,
    binary_data_size: Option<usize>,
}

#[derive(Deserialize)]
pub struct Wanted {
    pub name: String,
    pub parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Input {
    name: String,
    shape: Vec<usize>,
    datatype: String,
    parameters: Option<Parameters>,
    data: Option<Value>,
}

/// An input's cells, row by row.
pub struct Tensor {
    pub name: String,
    pub rows: usize,
    pub width: usize,
    cells: Vec<Owned>,
}

enum Owned {
    Text(Box<str>),
    Other(Cell<'static>),
}

/// The request, and its inputs. They all have the same number of rows.
pub fn parse(body: &[u8], json_length: Option<usize>) -> Result<(Request, Vec<Tensor>), Failure> {
    let (json, mut bytes) = body
        .split_at_checked(json_length.unwrap_or(body.len()))
        .ok_or_else(|| Failure::bad(format!("the body is shorter than its {JSON_LENGTH}")))?;
    let json = strict_json(json).unwrap_or(Cow::Borrowed(json));
    let mut request: Request = serde_json::from_slice(&json).map_err(|error| {
        Failure::bad(format!(
            "the body is no inference request: {error}; send JSON with \"inputs\", each of which \
             has a name, a shape, a datatype and data"
        ))
    })?;
    let mut tensors = Vec::<Tensor>::new();
    for input in std::mem::take(&mut request.inputs) {
        let name = Excerpt::from(input.name.as_str());
        let fault = |problem| Failure::bad(format!("input {name}: {problem}"));
        let tensor = input.read(&mut bytes).map_err(fault)?;
        if let Some(first) = tensors.first().filter(|first| first.rows != tensor.rows) {
            let (found, wanted) = (tensor.rows, first.rows);
            return Err(fault(format!(
                "it has {found} rows and the first {wanted}; give all the same"
            )));
        }
        tensors.push(tensor);
    }
    match (tensors.is_empty(), bytes.is_empty()) {
        (true, _) => {
            Err(Failure::bad("there are no inputs; give one for each of the model's columns"))
        }
        (_, false) => Err(Failure::bad("bytes follow the last input; correct binary_data_size")),
        _ => Ok((request, tensors)),
    }
}

impl Input {
    /// Takes its share of `bytes`, if it has one.
    fn read(self, bytes: &mut &[u8]) -> Result<Tensor, String> {
        let (rows, width) = match self.shape[..] {
            [] => (1, 1),
            [rows] => (rows, 1),
            [rows, width] if width > 0 => (rows, width),
            _ => return Err("its shape must be [rows] or [rows, columns]".into()),
        };
        let mut cells = Vec::new();
        match (self.parameters.and_then(|own| own.binary_data_size), self.data) {
            (Some(size), _) => {
                let own = bytes.split_off(..size).ok_or("the body ends before its bytes do")?;
                cells = unpack(&self.datatype, own)?;
            }
            (None, Some(Value::Array(lists)))
                if self.shape.len() == 2
                    && lists
                        .iter()
                        .any(|row| row.as_array().is_some_and(|row| row.len() != width)) =>
            {
                return Err(format!("a row of its data does not have {width} cells; correct it"));
            }
            (None, Some(data)) => flatten(data, self.datatype == "FP32", &mut cells),
            (None, None) => return Err("it has no data; give a list of its cells".into()),
        }
        if Some(cells.len()) != rows.checked_mul(width) {
            return Err(format!(
                "it has {} cells for the shape {:?}; correct one",
                cells.len(),
                self.shape
            ));
        }
        Ok(Tensor { name: self.name, rows, width, cells })
    }
}

impl Tensor {
    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match &self.cells[row * self.width + column] {
            Owned::Text(text) => Cell::Text(text),
            Owned::Other(cell) => *cell,
        }
    }
}

/// The digits of a float32 stand for that float, which a model of float64 can tell from them.
fn flatten(value: Value, is_float32: bool, cells: &mut Vec<Owned>) {
    let cell = match value {
        Value::Array(values) => {
            return values.into_iter().for_each(|value| flatten(value, is_float32, cells));
        }
        Value::Null => Owned::Other(Cell::Missing),
        Value::Bool(truth) => Owned::Other(Cell::Truth(truth)),
        Value::Number(number) => Owned::Other(match (number.as_i128(), number.as_f64()) {
            (_, Some(number)) if is_float32 => Cell::Number(f64::from(number as f32)),
            (Some(integer), _) => Cell::Integer(integer),
            (None, number) => number.map_or(Cell::Missing, Cell::Number),
        }),
        Value::String(text) => Owned::Text(text.into()),
        Value::Object(_) => Owned::Text(value.to_string().into()),
    };
    cells.push(cell);
}

/// Numbers are little-endian, and each text follows its length in four bytes.
fn unpack(datatype: &str, mut bytes: &[u8]) -> Result<Vec<Owned>, String> {
    fn each<const N: usize>(bytes: &[u8], cell: fn([u8; N]) -> Cell<'static>) -> Vec<Owned> {
        bytes.as_chunks().0.iter().map(|&one| Owned::Other(cell(one))).collect()
    }
    macro_rules! numbers {
        ($variant:ident, $number:ty) => {
            each(bytes, |one| Cell::$variant(<$number>::from_le_bytes(one).into()))
        };
    }
    Ok(match datatype {
        "BOOL" => each(bytes, |[byte]| Cell::Truth(byte != 0)),
        "UINT8" => numbers!(Integer, u8),
        "UINT16" => numbers!(Integer, u16),
        "UINT32" => numbers!(Integer, u32),
        "UINT64" => numbers!(Integer, u64),
        "INT8" => numbers!(Integer, i8),
        "INT16" => numbers!(Integer, i16),
        "INT32" => numbers!(Integer, i32),
        "INT64" => numbers!(Integer, i64),
        "FP16" => numbers!(Number, half::f16),
        "FP32" => numbers!(Number, f32),
        "FP64" => numbers!(Number, f64),
        "BYTES" => Vec::from_iter(std::iter::from_fn(|| {
            let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
            Some(Owned::Text(String::from_utf8_lossy(bytes.split_off(..length as usize)?).into()))
        })),
        _ => return Err(format!("{} is no datatype; use FP64 or BYTES", Excerpt::from(datatype))),
    })
}
