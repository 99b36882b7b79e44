//! Calls a function in a helper process, survives its crash, and calls again.

#[cfg(target_os = "linux")]
fn main() -> Result<(), thunkit::Error> {
    let libc = thunkit::remote::Library::open("c")?;
    let strlen = libc.function("size_t strlen(const char *s);")?;
    // SAFETY: each argument is a string, or null.
    let measure = |text| unsafe { strlen.call(&[text]) }.map(|reply| reply.value);

    println!("{:?}", measure(c"hello".into())?);
    if let Err(error) = measure(thunkit::Value::NULL) {
        println!("survived: {error}");
        libc.restart()?;
    }
    println!("{:?}", measure(c"hello again".into())?);
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("remote libraries are for Linux only");
}
