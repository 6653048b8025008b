//! Finds the tensors in a file. Errors give the cause and the remedy.

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use safetensors::{Dtype, SafeTensors};

use super::{Description, Element, Tensor};

const TYPES: &str = "save it as float16, bfloat16, float32, float64, an integer type or bool";
const FORMATS: &str = "save it with safetensors' save_file, or one array with numpy.save";

pub(super) fn index(file: &[u8]) -> Result<Vec<Tensor>, String> {
    match file {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy(file).map(|array| vec![array]),
        [_, _, _, _, _, _, _, _, b'{', ..] => safetensors(file),
        [b'P', b'K', ..] => {
            Err(format!("it is a zip archive, as numpy.savez and torch.save write; {FORMATS}"))
        }
        _ => Err(format!("it is neither a safetensors nor a .npy file; {FORMATS}")),
    }
}

fn safetensors(file: &[u8]) -> Result<Vec<Tensor>, String> {
    let (_, header) = SafeTensors::read_metadata(file).map_err(|cause| {
        let cause = cause.to_string();
        format!("the safetensors file is damaged or cut short ({cause:?}); save it again")
    })?;
    let start = file.len() - header.data_len();
    let tensors = header.tensors().into_iter().map(|(name, stored)| {
        let bytes = (stored.dtype.bitsize() / 8) as u8;
        let element = match stored.dtype {
            Dtype::F16 => Element::F16,
            Dtype::BF16 => Element::BF16,
            Dtype::F32 => Element::F32,
            Dtype::F64 => Element::F64,
            Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Element::Signed(bytes),
            Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Element::Unsigned(bytes),
            Dtype::BOOL => Element::Bool,
            other => return Err(format!("tensor {name:?} has the type {other}; {TYPES}")),
        };
        Ok(Tensor {
            description: Description { name: Some(name), element, shape: stored.shape.clone() },
            bytes: start + stored.data_offsets.0..start + stored.data_offsets.1,
            is_big_endian: false,
            is_column_major: false,
        })
    });
    tensors.collect()
}

fn npy(file: &[u8]) -> Result<Tensor, String> {
    let mut data = file;
    let header = is_tame(file).then(|| NpyHeader::from_reader(&mut data).ok()).flatten();
    let header = header.ok_or(format!(
        "the .npy file's header is damaged or cut short, or has many named fields; {FORMATS}"
    ))?;
    if header.uses_pickled_array() {
        return Err(format!("the array holds Python objects, such as a list of layers; {FORMATS}"));
    }
    let unsupported = || format!("the array has the type {}; {TYPES}", header.dtype().descr());
    let DType::Plain(stored) = header.dtype() else {
        return Err(format!("the array has named fields; {TYPES}"));
    };
    let element = match (stored.type_char(), stored.size_field()) {
        (TypeChar::Float, 2) => Element::F16,
        (TypeChar::Float, 4) => Element::F32,
        (TypeChar::Float, 8) => Element::F64,
        (TypeChar::Int, bytes @ 1..=8) => Element::Signed(bytes as u8),
        (TypeChar::Uint, bytes @ 1..=8) => Element::Unsigned(bytes as u8),
        (TypeChar::Bool, 1) => Element::Bool,
        (TypeChar::RawData, 2) => {
            return Err("a .npy file does not record bfloat16; save it with safetensors".into());
        }
        _ => return Err(unsupported()),
    };
    let shape = header.shape().iter().map(|&size| size as usize).collect();
    let description = Description { name: None, element, shape };
    match description.values().and_then(|values| values.checked_mul(element.bytes())) {
        Some(bytes) if bytes == data.len() => Ok(Tensor {
            description,
            bytes: file.len() - bytes..file.len(),
            is_big_endian: stored.endianness() == Endianness::Big,
            is_column_major: header.order() == Order::Fortran,
        }),
        Some(bytes) if bytes < data.len() => {
            Err(format!("the .npy file goes on after its first array; {FORMATS}"))
        }
        _ => Err("the .npy file is cut short; save or copy it again".into()),
    }
}

/// Whether npyz can be shown this file's header. It allocates any length that the file claims, takes
/// time exponential in the depth of brackets, and multiplies the shape unchecked.
fn is_tame(file: &[u8]) -> bool {
    let header = match *file {
        [_, _, _, _, _, _, 1, _, a, b, ref rest @ ..] => {
            rest.get(..u16::from_le_bytes([a, b]).into())
        }
        [_, _, _, _, _, _, _, _, a, b, 0, 0, ref rest @ ..] => {
            rest.get(..u16::from_le_bytes([a, b]).into())
        }
        _ => None,
    };
    header.map(String::from_utf8_lossy).is_some_and(|text| {
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let product = numbers
            .map(str::parse::<u64>)
            .try_fold(1u64, |product, number| product.checked_mul(number.ok()?.max(1)));
        text.matches(['{', '[', '(']).count() <= 8 && product.is_some()
    })
}
