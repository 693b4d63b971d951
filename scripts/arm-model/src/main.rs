//! `arm-model BACKEND` runs one ladder round between two calls of `mark`, and prints the lanes.

#[unsafe(no_mangle)]
#[inline(never)]
fn mark() {
    std::hint::black_box(());
}

fn main() {
    let name = std::env::args().nth(1).expect("a back end's name");
    let backend: koblitz::Backend = name.parse().expect("a back end of this CPU");
    koblitz::internals::ladder_round(backend, mark);
    println!("{}", backend.lanes());
}
