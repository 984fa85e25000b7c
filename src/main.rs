// Each chunk of a stream is a large allocation, for which the system's allocator maps new pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sumfac::cli::main()
}
