// Provides the `ruby_gte_3_3` family of cfgs and the linker flags of the Ruby being built for.
fn main() -> Result<(), Box<dyn std::error::Error>> {
    rb_sys_env::activate()?;
    Ok(())
}
