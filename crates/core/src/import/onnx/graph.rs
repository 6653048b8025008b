//! The messages of `onnx.proto` that a forest uses: operators, attributes and tensors.

use std::collections::HashMap;

use super::wire::{Encoding, Fuel, Message, collect, little_endian};
use crate::import::error::{ImportError, Result, quoted, unsupported};
use crate::limits::{self, at_most, require};

/// `TensorProto.DataType`.
pub(super) mod element {
    pub(crate) const FLOAT: i64 = 1;
    pub(crate) const UINT8: i64 = 2;
    pub(crate) const INT32: i64 = 6;
    pub(crate) const INT64: i64 = 7;
    pub(crate) const STRING: i64 = 8;
    pub(crate) const DOUBLE: i64 = 11;
}

type Numbers<'a> = Box<dyn Iterator<Item = Result<f64>> + 'a>;

pub(super) struct Graph<'a> {
    pub(super) inputs: Vec<Input<'a>>,
    pub(super) outputs: Vec<&'a str>,
    producers: HashMap<&'a str, Message<'a>>,
    initializers: HashMap<&'a str, Tensor<'a>>,
}

pub(super) struct Input<'a> {
    pub(super) name: &'a str,
    pub(super) element: i64,
    /// The second of two dimensions, if it is fixed.
    pub(super) columns: Option<usize>,
}

pub(super) struct Operator<'a> {
    pub(super) kind: &'a str,
    pub(super) inputs: Vec<&'a str>,
    pub(super) outputs: Vec<&'a str>,
    attributes: Vec<(&'a str, Message<'a>)>,
    absent: Message<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Tensor<'a>(Message<'a>);

impl<'a> Graph<'a> {
    pub(super) fn parse(bytes: &'a [u8], fuel: &'a Fuel) -> Result<Self> {
        let model = Message { bytes, fuel };
        let graph = model.message(7)?;
        // The operator sets follow the graph, so they also show that the file is whole.
        let operator_sets = model.messages(8).try_fold(0, |count, set| set.map(|_| count + 1))?;
        require(operator_sets > 0, "the file is cut short")?;

        let (mut producers, mut initializers) = (HashMap::new(), HashMap::new());
        for node in collect(graph.messages(1), limits::OPERATORS, "operators")? {
            for output in node.strings(2) {
                require(producers.insert(output?, node).is_none(), "two values share a name")?;
                at_most(producers.len(), limits::OPERATORS, "operators")?;
            }
        }
        for tensor in collect(graph.messages(5), limits::OPERATORS, "constants")? {
            initializers.insert(tensor.string(8)?, Tensor(tensor));
        }
        let inputs = graph.messages(11).map(|input| Input::parse(input?));
        let mut inputs = collect(inputs, limits::OPERATORS, "inputs")?;
        inputs.retain(|input| !initializers.contains_key(input.name));
        let outputs = graph.messages(12).map(|output| output?.string(1));
        let outputs = collect(outputs, limits::CLASSES, "outputs")?;

        Ok(Self { inputs, outputs, producers, initializers })
    }

    /// The operator that computes a value, unless that is an input or an initializer.
    pub(super) fn producer(&self, value: &str) -> Result<Option<Operator<'a>>> {
        self.producers.get(value).copied().map(Operator::parse).transpose()
    }

    /// The operator that computes a value, past any `Identity`.
    pub(super) fn operator(&self, value: &str) -> Result<Operator<'a>> {
        let no_trees = || unsupported("this ONNX model has no tree ensemble", EXPORT);
        self.producer(self.source(value)?)?.ok_or_else(no_trees)
    }

    /// The same, where only one kind of operator is understood.
    pub(super) fn expect(&self, value: &str, kind: &str) -> Result<Operator<'a>> {
        let operator = self.operator(value)?;
        if operator.kind == kind { Ok(operator) } else { Err(operator.refusal()) }
    }

    /// The first name of a value that `Identity` has renamed.
    pub(super) fn source<'b>(&self, mut value: &'b str) -> Result<&'b str>
    where
        'a: 'b,
    {
        while let Some(&node) = self.producers.get(value) {
            if node.string(4)? != "Identity" {
                break;
            }
            value = node.string(1)?;
        }
        Ok(value)
    }

    pub(super) fn tensor(&self, value: &str) -> Result<Option<Tensor<'a>>> {
        let value = self.source(value)?;
        match self.producer(value)? {
            Some(operator) if operator.kind == "Constant" => operator.tensor("value"),
            _ => Ok(self.initializers.get(value).copied()),
        }
    }

    /// The numbers in a constant, if the value is one. It may hold one for each class.
    pub(super) fn constant(&self, value: &str) -> Result<Option<Vec<f64>>> {
        let tensor = match self.producer(value)? {
            Some(operator) if operator.kind == "ConstantOfShape" => operator.tensor("value")?,
            _ => self.tensor(value)?,
        };
        tensor.map(|tensor| collect(tensor.numbers()?, limits::CLASSES, "classes")).transpose()
    }

    pub(super) fn scalar(&self, value: &str) -> Result<Option<f64>> {
        Ok(self.constant(value)?.filter(|numbers| numbers.len() == 1).map(|numbers| numbers[0]))
    }
}

pub(super) const EXPORT: &str =
    "export the forest alone with skl2onnx.to_onnx, and do any other step outside it";

impl<'a> Input<'a> {
    fn parse(info: Message<'a>) -> Result<Self> {
        let tensor = info.message(2)?.message(1)?;
        let dimensions = collect(tensor.message(2)?.messages(1), 8, "dimensions")?;
        let columns = match dimensions[..] {
            [_, columns] => columns.integer(1)?.and_then(|count| usize::try_from(count).ok()),
            _ => None,
        };
        let element = tensor.integer(1)?.unwrap_or_default();
        Ok(Self { name: info.string(1)?, element, columns: columns.filter(|&count| count > 0) })
    }
}

impl<'a> Operator<'a> {
    fn parse(node: Message<'a>) -> Result<Self> {
        let attributes = node.messages(5).map(|a| a.and_then(|a| Ok((a.string(1)?, a))));
        let operator = Self {
            kind: node.string(4)?,
            inputs: collect(node.strings(1), limits::TREES, "inputs to an operator")?,
            outputs: collect(node.strings(2), limits::CLASSES, "outputs")?,
            attributes: collect(attributes, 32, "attributes on an operator")?,
            absent: node.empty(),
        };
        let standard = ["", "ai.onnx", "ai.onnx.ml"].contains(&node.string(7)?);
        if standard { Ok(operator) } else { Err(operator.refusal()) }
    }

    pub(super) fn refusal(&self) -> ImportError {
        let what =
            format!("this ONNX model has a {} step that is not supported", quoted(self.kind));
        unsupported(what, EXPORT)
    }

    /// Refuses this operator unless it is used in the way that is understood.
    pub(super) fn require(&self, understood: bool) -> Result<()> {
        if understood { Ok(()) } else { Err(self.refusal()) }
    }

    pub(super) fn input(&self, position: usize) -> Result<&'a str> {
        self.inputs.get(position).copied().ok_or_else(|| self.refusal())
    }

    fn has(&self, name: &str) -> bool {
        !self.attribute(name).bytes.is_empty()
    }

    fn attribute(&self, name: &str) -> Message<'a> {
        self.attributes.iter().find(|found| found.0 == name).map_or(self.absent, |found| found.1)
    }

    pub(super) fn integer(&self, name: &str) -> Result<Option<i64>> {
        // A writer may omit a zero.
        let zero = self.has(name).then_some(0);
        Ok(self.attribute(name).integer(3)?.or(zero))
    }

    pub(super) fn string(&self, name: &str) -> Result<&'a str> {
        self.attribute(name).string(4)
    }

    pub(super) fn tensor(&self, name: &str) -> Result<Option<Tensor<'a>>> {
        Ok(self.attribute(name).messages(5).next().transpose()?.map(Tensor))
    }

    pub(super) fn integers(&self, name: &str) -> impl Iterator<Item = Result<i64>> + use<'a> {
        self.attribute(name).integers(8)
    }

    pub(super) fn strings(&self, name: &str) -> impl Iterator<Item = Result<&'a str>> + use<'a> {
        self.attribute(name).strings(9)
    }

    /// A list of floats, or the tensor that stands for it.
    pub(super) fn numbers(&self, name: &str) -> Result<Numbers<'a>> {
        match self.tensor(name)?.or(self.tensor(&format!("{name}_as_tensor"))?) {
            Some(tensor) => tensor.numbers(),
            None => Ok(Box::new(self.attribute(name).numbers(7, Encoding::Fixed32).map(float))),
        }
    }

    /// Class names from an attribute of strings or, failing that, one of integers.
    pub(super) fn names(&self, strings: &str, integers: &str) -> Result<Vec<String>> {
        let strings = self.strings(strings).map(|name| Ok(name?.to_owned()));
        let integers = self.integers(integers).map(|name| Ok(name?.to_string()));
        collect(strings.chain(integers), limits::CLASSES, "classes")
    }
}

impl<'a> Tensor<'a> {
    pub(super) fn numbers(self) -> Result<Numbers<'a>> {
        let Self(tensor) = self;
        if tensor.integer(14)? == Some(1) {
            let what = "this ONNX model keeps data in another file";
            return Err(unsupported(what, "save it with save_as_external_data=False"));
        }
        type Decode = fn(Result<u64>) -> Result<f64>;
        let (field, encoding, width, decode): (_, _, _, Decode) = match self.element()? {
            element::FLOAT => (4, Encoding::Fixed32, 4, float),
            element::DOUBLE => (10, Encoding::Fixed64, 8, |bits| bits.map(f64::from_bits)),
            element::UINT8 => (5, Encoding::Varint, 1, |bits| Ok((bits? as u8).into())),
            element::INT32 => (5, Encoding::Varint, 4, |bits| Ok((bits? as i32).into())),
            element::INT64 => (7, Encoding::Varint, 8, |bits| Ok(bits? as i64 as f64)),
            _ => {
                let what = "this ONNX model has a tensor of a type that is not supported";
                return Err(unsupported(what, "export it with float32 or float64 numbers"));
            }
        };
        let raw = tensor.packed(tensor.message(9)?.bytes, encoding)?;
        require(raw.len() % width == 0, "a tensor is cut short")?;
        let raw = raw.chunks(width).map(|bytes| Ok(little_endian(bytes)));
        Ok(Box::new(raw.chain(tensor.numbers(field, encoding)).map(decode)))
    }

    /// The entries as class names.
    pub(super) fn names(self) -> Result<Vec<String>> {
        if self.element()? == element::STRING {
            return collect(
                self.0.strings(6).map(|s| Ok(s?.to_owned())),
                limits::CLASSES,
                "classes",
            );
        }
        collect(self.numbers()?.map(|n| Ok(n?.to_string())), limits::CLASSES, "classes")
    }

    fn element(self) -> Result<i64> {
        Ok(self.0.integer(2)?.unwrap_or_default())
    }
}

fn float(bits: Result<u64>) -> Result<f64> {
    Ok(f32::from_bits(bits? as u32).into())
}
