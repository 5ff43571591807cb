//! Compiles a kernel to PTX, and then launches it on the GPU or the simulator.
//!
//! ```sh
//! cargo run -p kdrv --example embed examples/saxpy.py
//! ```

use std::{env, error::Error, path::Path};

use kdrv::runtime::{Arg, Device, DeviceArray, LaunchShape};
use kdrv::{Compiler, Source, Stage};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("name a file that holds saxpy")?;
    println!("out[0] = {}", compile_and_launch(path.as_ref())?[0]);
    Ok(())
}

pub fn compile_and_launch(path: &Path) -> Result<Vec<f32>, Box<dyn Error>> {
    let source = Source::read(path)?;
    let compiler = Compiler::new().arch("sm_80".parse()?).pipeline("default,fastmath");

    let ptx = compiler.compile(&source, Stage::Ptx)?;
    for remark in ptx.remarks() {
        println!("{remark}");
    }
    for output in compiler.stages(&source, Stage::Ptx)? {
        println!("{}: {} bytes", output.stage(), output.bytes().len());
    }

    let device = Device::from_env()?;
    let x = DeviceArray::from_slice(&device, &[1f32; 1000])?;
    let out = DeviceArray::from_slice(&device, &[0f32; 1000])?;

    let kernel = Compiler::new().load(&source)?;
    let args = [Arg::from(2f32), Arg::from(&x), Arg::from(&x), Arg::from(&out)];
    let variant = kernel.launch(&device, LaunchShape::new(&[4], &[256])?, &args)?;
    println!("the variant assumes: {}", variant.facts());
    let values = out.to_vec::<f32>()?;
    Ok(values)
}
