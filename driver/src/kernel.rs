//! Chooses a variant for each launch, and compiles the ones that are missing.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use kdrv_dialects::Entry;
use kdrv_runtime::{Arg, Device, Facts, LaunchConfig, Signature};

use crate::{
    Arch, Compiler, Error, Explanation, Launch, Linkage, Source, Stage, Variant,
    bug::{self, Input},
    explain::Subject,
    recipe::Recipe,
    stack::with_room,
    unit::Unit,
};

/// The most tuned variants that a kernel has for one device. It bounds both memory and time spent compiling.
const MAX_TUNED_VARIANTS: usize = 16;

/// A kernel at one signature, ready to launch on any device. Many threads may launch it at once.
///
/// The first launch of each class (block shape, size, and each array's layout, alignment and overlap) compiles a
/// [`Variant`]. After 16 of those, a new class runs the best that fits it.
pub struct Kernel {
    recipe: Arc<Recipe>,
    linkage: Arc<Linkage>,
    variants: Arc<RwLock<Vec<Arc<Variant>>>>,
    /// Held while compiling, so that threads which miss together compile once, and hits never wait.
    compiling: Arc<Mutex<()>>,
    /// The first launch of each class on `sim`, where one variant runs them all.
    simulated: Arc<Mutex<Vec<(Facts, LaunchConfig)>>>,
}

enum Lookup {
    Hit(Arc<Variant>),
    Miss(Facts),
}

impl Kernel {
    pub(crate) fn new(compiler: &Compiler, mut unit: Unit, source: Option<Source>) -> Result<Self, Error> {
        let linkage = std::mem::take(&mut unit.linkages).into_values().next().unwrap_or_default().into();
        let recipe = Arc::new(Recipe::new(compiler, unit, source)?);
        Ok(Self { recipe, linkage, variants: Arc::default(), compiling: Arc::default(), simulated: Arc::default() })
    }

    /// The kernel with this foreign code, in place of any that its source names.
    #[doc(hidden)]
    pub fn linked_with(self, linkage: impl Into<Arc<Linkage>>) -> Self {
        Self { linkage: linkage.into(), variants: Arc::default(), ..self }
    }

    /// The same kernel, with which it shares every variant.
    pub(crate) fn twin(&self) -> Self {
        let Self { recipe, linkage, variants, compiling, simulated } = self;
        Self {
            recipe: recipe.clone(),
            linkage: linkage.clone(),
            variants: variants.clone(),
            compiling: compiling.clone(),
            simulated: simulated.clone(),
        }
    }

    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.entry().name
    }

    /// The types of its arguments.
    pub fn signature(&self) -> &Signature {
        &self.entry().signature
    }

    /// The names of its parameters.
    pub fn parameter_names(&self) -> &[String] {
        &self.entry().parameters
    }

    /// For each array argument, whether the kernel may write to it.
    pub fn written(&self) -> &[bool] {
        &self.entry().written
    }

    /// Launches the kernel, and says which variant ran. On a GPU it returns before the kernel has finished, unless
    /// the kernel may raise or print.
    pub fn launch(
        &self,
        device: &Device,
        config: impl Into<LaunchConfig>,
        args: &[Arg<'_>],
    ) -> Result<Arc<Variant>, Error> {
        let config = config.into();
        let variant = self.select(device, config, args)?;
        variant.launch(config, args)?;
        Ok(variant)
    }

    /// The variant for a launch, compiled if need be.
    #[doc(hidden)]
    pub fn select(&self, device: &Device, config: LaunchConfig, args: &[Arg<'_>]) -> Result<Arc<Variant>, Error> {
        if let Some(variant) = self.cached(device, config, args)? {
            return Ok(variant);
        }
        let _compiling = self.compiling.lock().unwrap_or_else(PoisonError::into_inner);
        // Twice at most: a tuned variant whose grid would be too large leaves a miss for the general one.
        loop {
            match self.look_up(device, config, args)? {
                Lookup::Hit(variant) => return Ok(variant),
                Lookup::Miss(facts) => drop(self.add_variant(device, facts)?),
            }
        }
    }

    /// The most blocks of this shape, each with this much dynamic shared memory, that may synchronise as one grid.
    pub fn max_cooperative_grid_blocks(
        &self,
        device: &Device,
        block: [u32; 3],
        shared_bytes: u32,
    ) -> Result<u32, Error> {
        // The general variant decides, as a launch that is too large for a tuned one falls back on it.
        let _compiling = self.compiling.lock().unwrap_or_else(PoisonError::into_inner);
        let variants = self.variants.read().unwrap_or_else(PoisonError::into_inner).clone();
        let known = variants.into_iter().find(|variant| variant.is_for(device) && variant.is_general());
        let general = known.map_or_else(|| self.add_variant(device, Facts::default()), Ok)?;
        Ok(general.executable().resident_blocks(block, shared_bytes)?)
    }

    /// The caller holds `compiling`.
    fn add_variant(&self, device: &Device, facts: Facts) -> Result<Arc<Variant>, Error> {
        let compiled =
            with_room(|| bug::catch(|| Variant::compile(&self.recipe, &self.linkage, device, facts.clone())));
        let variant = Arc::new(compiled.map_err(|error| {
            let launch = format_args!("on {}, {facts}", device.kind());
            bug::with_reproducer(
                self.recipe.quote_in(error),
                &self.recipe.compiler,
                Input::Ir(self.recipe.text(), Some(launch)),
            )
        })?);
        self.variants.write().unwrap_or_else(PoisonError::into_inner).push(variant.clone());
        Ok(variant)
    }

    /// The variant for a launch, unless it has yet to be compiled.
    #[doc(hidden)]
    pub fn cached(
        &self,
        device: &Device,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<Option<Arc<Variant>>, Error> {
        Ok(if let Lookup::Hit(variant) = self.look_up(device, config, args)? { Some(variant) } else { None })
    }

    /// The text of a stage, as it would be compiled ahead of time.
    #[doc(hidden)]
    pub fn emit(&self, stage: Stage, arch: Arch) -> Result<String, Error> {
        with_room(|| bug::catch(|| self.recipe.given(arch)?.text_at(&self.recipe.compiler, stage)))
    }

    /// The same for the default architecture, as `Output::snapshot` gives it.
    #[doc(hidden)]
    pub fn snapshot(&self, stage: Stage) -> Result<String, Error> {
        self.emit(stage, Arch::default()).map(|text| crate::locations::without_places(stage, &text))
    }

    /// Explains a launch without making it. With no device, it is for the compiler's architecture.
    #[doc(hidden)]
    pub fn explain(
        &self,
        device: Option<&Device>,
        config: LaunchConfig,
        args: &[Arg<'_>],
    ) -> Result<Explanation, Error> {
        config.shape.validate()?;
        self.signature().check(args)?;
        // A kernel that has all the variants that it may have runs one of those.
        let tuning = device.filter(|device| !device.kind().runs_as_written());
        let facts = match tuning.map(|device| self.look_up(device, config, args)).transpose()? {
            Some(Lookup::Hit(variant)) => variant.facts().clone(),
            Some(Lookup::Miss(facts)) => facts,
            None => self.class_of(config, args),
        };
        self.subject(device).explain(facts, config.into())
    }

    /// Explains a launch whose arguments are not known.
    #[doc(hidden)]
    pub fn explain_usual(&self, device: Option<&Device>, launch: Launch) -> Result<Explanation, Error> {
        self.subject(device).explain_usual(launch)
    }

    /// Explains each variant that has run on the device, by its first launch. For `sim`, those that a GPU would have run.
    #[doc(hidden)]
    pub fn explain_launched(&self, device: &Device) -> Result<Vec<Explanation>, Error> {
        let launches = if device.kind().runs_as_written() {
            self.simulated.lock().unwrap_or_else(PoisonError::into_inner).clone()
        } else {
            let variants = self.variants.read().unwrap_or_else(PoisonError::into_inner);
            let own = variants.iter().filter(|variant| variant.is_for(device));
            own.filter_map(|variant| Some((variant.facts().clone(), variant.first_launch()?))).collect()
        };
        launches.into_iter().map(|(facts, config)| self.subject(Some(device)).explain(facts, config.into())).collect()
    }

    pub(crate) fn subject<'a>(&'a self, device: Option<&'a Device>) -> Subject<'a> {
        Subject { recipe: &self.recipe, linkage: &self.linkage, device }
    }

    fn class_of(&self, config: LaunchConfig, args: &[Arg<'_>]) -> Facts {
        self.recipe.class_of(Facts::observe(&config.shape, args, self.written()))
    }

    fn remember_simulated(&self, class: Facts, config: LaunchConfig) {
        let mut simulated = self.simulated.lock().unwrap_or_else(PoisonError::into_inner);
        if simulated.len() < MAX_TUNED_VARIANTS && simulated.iter().all(|(known, _)| *known != class) {
            simulated.push((class, config));
        }
    }

    fn entry(&self) -> &Entry {
        self.recipe.entry()
    }

    fn look_up(&self, device: &Device, config: LaunchConfig, args: &[Arg<'_>]) -> Result<Lookup, Error> {
        config.shape.validate()?;
        self.signature().check(args)?;
        let mut wanted = self.class_of(config, args);
        if device.kind().runs_as_written() {
            self.remember_simulated(std::mem::take(&mut wanted), config);
        }

        let variants = self.variants.read().unwrap_or_else(PoisonError::into_inner);
        let known = || variants.iter().filter(|variant| variant.is_for(device));
        let fits = |variant: &&Arc<Variant>| variant.is_general() || variant.executable().fits(config);
        let exact = known().find(|variant| *variant.facts() == wanted);
        if let Some(variant) = exact.filter(fits) {
            return Ok(Lookup::Hit(variant.clone()));
        }
        if exact.is_none() && known().filter(|variant| !variant.is_general()).count() < MAX_TUNED_VARIANTS {
            return Ok(Lookup::Miss(wanted));
        }
        let usable = known().filter(|variant| wanted.implies(variant.facts())).filter(fits);
        Ok(match usable.max_by_key(|variant| (!variant.is_general(), variant.facts().large == wanted.large)) {
            Some(variant) => Lookup::Hit(variant.clone()),
            None => Lookup::Miss(Facts::default()),
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name())
            .field("signature", self.signature())
            .finish_non_exhaustive()
    }
}
