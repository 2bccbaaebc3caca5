//! The `dashboard` function.

fn main() -> Result<(), lambda_runtime::Error> {
    spotkeeper_functions::serve(spotkeeper_functions::dashboard)
}
