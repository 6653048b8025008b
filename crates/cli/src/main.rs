//! The `silentwood` program.

fn main() {
    silentwood_cli::exit(silentwood_cli::run(std::env::args_os()))
}
