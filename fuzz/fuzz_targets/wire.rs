//! Frames, their messages and the manifest, as either side reads them.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use silentwood::net::{Catalog, Grant, Limits, ModelId, Remote, Service};
use silentwood::{Model, Options, Server};
use silentwood_core::layout::parameters_of;
use tokio::io::{AsyncWriteExt, duplex};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
static OWNER: LazyLock<(Service, Vec<u8>)> = LazyLock::new(|| {
    let file = include_bytes!("../../fixtures/xgb_categorical/model.json");
    let model = Model::load(file, &Options::default()).unwrap();
    let catalog =
        Catalog::new().model(ModelId::new("m", "1").unwrap(), Server::new(&model).unwrap());
    let service = Service::new(catalog.unwrap().admit(Grant::anyone()).unwrap(), Limits::default());
    (service, model.manifest().to_bytes())
});

/// Whether it carries data, and its payload.
type Frame = (bool, Vec<u8>);

// Frames get valid headers, which no mutation would find, and raw bytes follow them.
fuzz_target!(|input: (u8, Vec<Frame>, &[u8])| {
    let (role, mut frames, raw) = input;
    let (service, manifest) = &*OWNER;
    if role % 4 == 3 {
        // An offer, and a real manifest with changes. They count from its end, where the caps are.
        let mut manifest = manifest.clone();
        manifest.iter_mut().rev().zip(raw).for_each(|(byte, change)| *byte ^= change);
        let name = [1, 0, 0, 0, 0, 0, 0, 0, b'm'];
        frames = vec![(false, [&[3, 0, 0, 0][..], &name, &name].concat()), (true, manifest)];
    }
    let mut bytes = if role < 252 { b"SWOD\x01\x00".to_vec() } else { Vec::new() };
    for (sequence, (is_data, payload)) in (0u32..).zip(&frames) {
        bytes.extend([sequence, (*is_data).into()].map(u32::to_le_bytes).as_flattened());
        bytes.extend((payload.len() as u64).to_le_bytes());
        bytes.extend(crc32fast::hash(payload).to_le_bytes());
        bytes.extend(payload);
    }
    bytes.extend(raw);

    RUNTIME.block_on(async {
        let (stream, mut peer) = duplex(usize::MAX);
        peer.write_all(&bytes).await.unwrap();
        peer.shutdown().await.unwrap();
        match role % 4 {
            0 => drop(service.serve(stream).await),
            1 => drop(Remote::over(stream).models().await),
            _ => {
                if let Ok((_, manifest)) = Remote::over(stream).describe().await {
                    assert!(parameters_of(&manifest).is_secure());
                }
            }
        }
    });
});
