//! The `fusebox` command.

fn main() -> std::process::ExitCode {
    fusebox::cli::main()
}
