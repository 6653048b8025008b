//! Writes output tensors, as JSON or as bytes that follow it.

use http_body_util::Full;
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Value, json};
use silentwood::net::ModelId;

use super::request::JSON_LENGTH;

pub type Response = hyper::Response<Full<Bytes>>;

pub struct Output<'a> {
    pub name: String,
    pub cells: Cells<'a>,
    pub is_binary: bool,
}

pub enum Cells<'a> {
    Numbers(Vec<f64>),
    Texts(Vec<&'a str>),
}

pub fn of_json(status: StatusCode, json: &Value) -> Response {
    let mut response = of_bytes(json.to_string().into_bytes(), "application/json");
    *response.status_mut() = status;
    response
}

pub fn of_outputs(model: &ModelId, id: Option<String>, outputs: Vec<Output>) -> Response {
    let (has_bytes, mut bytes) = (outputs.iter().any(|output| output.is_binary), Vec::new());
    let tensor = |Output { name, cells, is_binary }| {
        let (datatype, rows) = match &cells {
            Cells::Numbers(numbers) => ("FP64", numbers.len()),
            Cells::Texts(texts) => ("BYTES", texts.len()),
        };
        let (mut tensor, start) =
            (json!({ "name": name, "datatype": datatype, "shape": [rows] }), bytes.len());
        match cells {
            Cells::Numbers(numbers) if is_binary => {
                bytes.extend(numbers.into_iter().flat_map(f64::to_le_bytes));
            }
            Cells::Texts(texts) if is_binary => texts.into_iter().for_each(|text| {
                bytes.extend((text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()));
            }),
            Cells::Numbers(numbers) => tensor["data"] = numbers.into(),
            Cells::Texts(texts) => tensor["data"] = texts.into(),
        }
        if is_binary {
            tensor["parameters"] = json!({ "binary_data_size": bytes.len() - start });
        }
        tensor
    };
    let mut json = json!({ "model_name": model.name(), "model_version": model.version() });
    json["outputs"] = outputs.into_iter().map(tensor).collect();
    if let Some(id) = id {
        json["id"] = id.into();
    }
    if !has_bytes {
        return of_json(StatusCode::OK, &json);
    }
    let json = json.to_string();
    let mut response = of_bytes([json.as_bytes(), &bytes].concat(), "application/octet-stream");
    response.headers_mut().insert(JSON_LENGTH, json.len().into());
    response
}

fn of_bytes(body: Vec<u8>, kind: &'static str) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
