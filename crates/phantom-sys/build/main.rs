//! With the `cuda` feature, builds against the PhantomFHE in `PHANTOM_DIR`.

#[cfg(feature = "cuda")]
mod cuda;

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    #[cfg(feature = "cuda")]
    if let Err(error) = cuda::build() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
