//! The protocol's paths: health, metadata and the way to `infer`.

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_ENCODING, ORIGIN};
use hyper::{Method, Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use silentwood::binding::Excerpt;
use silentwood::{Contributions, Feature, Unseen};
use tokio::time::timeout;

use super::failure::Failure;
use super::listener::Busy;
use super::request::JSON_LENGTH;
use super::response::{self, Response};
use super::upstream::Version;
use super::{Proxy, infer};

pub async fn respond(proxy: &Proxy, request: Request<Incoming>, busy: &Busy) -> Response {
    route(proxy, request, busy).await.unwrap_or_else(|Failure { status, message, .. }| {
        response::of_json(status, &json!({ "error": message }))
    })
}

async fn route(
    proxy: &Proxy,
    request: Request<Incoming>,
    busy: &Busy,
) -> Result<Response, Failure> {
    // Or any page that its user opens could spend the quota.
    if request.headers().contains_key(ORIGIN) {
        return Err(Failure::new(
            StatusCode::FORBIDDEN,
            "the proxy answers programs, not web pages",
        ));
    }
    let path = request.uri().path().trim_matches('/').split('/');
    let path =
        Vec::from_iter(path.map(|step| percent_decode_str(step).decode_utf8_lossy().into_owned()));
    let path = Vec::from_iter(path.iter().map(String::as_str));
    let (name, version, action) = match path[..] {
        ["v2", "models", name, "versions", version, ref action @ ..] => {
            (name, Some(version), action)
        }
        ["v2", "models", name, ref action @ ..] => (name, None, action),
        _ => return of_proxy(proxy, &path).await,
    };
    let current = proxy.upstream.current().await;
    check_model(&current, name, version)?;
    match (action, request.method()) {
        ([], _) => Ok(response::of_json(StatusCode::OK, &metadata(&current, proxy.category_codes))),
        (["ready"], _) => Ok(readiness(proxy, json!({ "name": name })).await),
        (["infer"], &Method::POST) => {
            let (json_length, body) = read(proxy, request).await?;
            let (_busy, patience) = (busy.clone(), proxy.limits.request_timeout);
            let results = infer::answer(proxy, current, version.is_some(), &body, json_length);
            timeout(patience, results).await.unwrap_or_else(|_| {
                let problem = "the results did not come in time; check the server, send fewer \
                               rows, or raise the proxy's --request-timeout";
                Err(Failure::new(StatusCode::GATEWAY_TIMEOUT, problem))
            })
        }
        (["infer"], _) => Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "infer takes a POST")),
        _ => Err(no_such_path()),
    }
}

async fn of_proxy(proxy: &Proxy, path: &[&str]) -> Result<Response, Failure> {
    let found = match path {
        ["v2"] => {
            let version = env!("CARGO_PKG_VERSION");
            json!({ "name": "silentwood", "version": version, "extensions": ["binary_tensor_data"] })
        }
        ["v2", "health", "live"] => json!({ "live": true }),
        ["v2", "health", "ready"] => return Ok(readiness(proxy, json!({})).await),
        ["v2", "models"] => json!({ "models": [proxy.upstream.current().await.id().name()] }),
        _ => return Err(no_such_path()),
    };
    Ok(response::of_json(StatusCode::OK, &found))
}

async fn readiness(proxy: &Proxy, mut answer: Value) -> Response {
    let is_ready = proxy.upstream.is_ready().await;
    answer["ready"] = is_ready.into();
    response::of_json(
        if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE },
        &answer,
    )
}

fn no_such_path() -> Failure {
    Failure::new(StatusCode::NOT_FOUND, "there is no such path; GET /v2/models lists the model")
}

fn check_model(current: &Version, name: &str, version: Option<&str>) -> Result<(), Failure> {
    let id = current.id();
    if name == id.name() && version.is_none_or(|version| version == id.version()) {
        return Ok(());
    }
    let problem = format!("the proxy has no such model or version; ask for {id}");
    Err(Failure::new(StatusCode::NOT_FOUND, problem))
}

fn metadata(model: &Version, category_codes: bool) -> Value {
    let tensor =
        |name: &str, datatype| json!({ "name": name, "datatype": datatype, "shape": [-1] });
    let input = |feature: &Feature| {
        let takes_names = feature.categories.as_ref().is_some_and(|known| {
            let has_names = !known.names.is_empty() || known.unseen == Unseen::Other;
            known.unseen == Unseen::Hashed || has_names && !category_codes
        });
        tensor(&feature.name, if takes_names { "BYTES" } else { "FP64" })
    };
    let contributions = model.explanation.iter().flat_map(Contributions::columns);
    let outputs = model.schema().output.columns().into_iter().chain(contributions);
    let outputs = outputs.map(|name| tensor(&name, if name == "label" { "BYTES" } else { "FP64" }));
    json!({
        "name": model.id().name(),
        "versions": [model.id().version()],
        "platform": "silentwood",
        "inputs": Vec::from_iter(model.schema().features.iter().map(input)),
        "outputs": Vec::from_iter(outputs),
    })
}

/// The body, and how much of it is JSON if tensors' bytes follow.
async fn read(
    proxy: &Proxy,
    request: Request<Incoming>,
) -> Result<(Option<usize>, Bytes), Failure> {
    let header =
        |name| request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    if let Some(encoding) = header(CONTENT_ENCODING).filter(|encoding| encoding != "identity") {
        let problem = format!("the body is in {}; send it uncompressed", Excerpt::from(&*encoding));
        return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, problem));
    }
    let json_length = header(JSON_LENGTH).map(|length| length.parse()).transpose();
    let json_length =
        json_length.map_err(|_| Failure::bad(format!("{JSON_LENGTH} must be a number")))?;

    let mebibytes = usize::from(proxy.limits.max_request.get());
    let body = Limited::new(request.into_body(), mebibytes << 20).collect();
    match timeout(proxy.limits.request_timeout, body).await {
        Ok(Ok(body)) => Ok((json_length, body.to_bytes())),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!(
                "the request is over {mebibytes} MiB; split it, or raise the proxy's --max-request"
            ),
        )),
        _ => {
            Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive; send it again"))
        }
    }
}
