//! Launches a compiled kernel with `kdrv-runtime` alone: no MLIR, no LLVM and no CUDA toolkit.
//!
//! ```sh
//! kdrv examples/saxpy.py --emit artifact -o saxpy.kdrv
//! cargo run -p kdrv-runtime --example launch_artifact saxpy.kdrv
//! ```

use std::{env, error::Error, fs};

use kdrv_runtime::{Arg, Artifact, Device, DeviceArray, DeviceKind, LaunchShape};

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("name an artifact that holds saxpy")?;
    println!("{}", launch(&fs::read(path)?, &Device::from_env()?)?);
    Ok(())
}

pub fn launch(bytes: &[u8], device: &Device) -> Result<String, Box<dyn Error>> {
    let artifact = Artifact::from_bytes(bytes)?;

    let values: Vec<_> = (0..1 << 20).map(|i| i as f32).collect();
    let x = DeviceArray::from_slice(device, &values)?;
    let out = DeviceArray::from_slice(device, &values)?;
    let args = [Arg::from(2f32), Arg::from(&x), Arg::from(&x), Arg::from(&out)];
    let shape = LaunchShape::new(&[4096], &[256])?;

    let variant = artifact.kernel("saxpy", &args)?.select(shape, &args)?;
    let choice = format!("chose {}, which needs: {}", variant.entry, variant.facts);
    if device.kind() != DeviceKind::Cuda {
        return Ok(format!("{choice}\nan artifact holds PTX, so launching it needs a GPU"));
    }

    // SAFETY: the artifact is trusted, and saxpy stays inside arrays of one length.
    unsafe { artifact.load(device)?.launch("saxpy", shape, &args)? };
    Ok(format!("{choice}\nout[1000] = {}", out.to_vec::<f32>()?[1000]))
}
