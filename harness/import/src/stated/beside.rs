//! The `config.json` and `preprocessor_config.json` that optimum and timm leave beside a model file.

use std::path::{Path, PathBuf};

use super::config::{CONFIG, Config, PREPROCESSOR};
use super::{Ports, Source, timm, transformers};
use crate::{ImportError, Notice};

/// The hub keeps converted files in a folder of one of these names, and their configs above it.
const SUBFOLDERS: [&str; 3] = ["onnx", "tflite", "litert"];

/// What the configs say, before it is known that they describe this model.
#[derive(Default)]
pub struct Configs {
    source: Source,
    classes: Option<usize>,
    is_for_text: bool,
}

impl Configs {
    /// A JSON file of the same name that is not a model's config says nothing.
    pub fn beside(model: &Path) -> Result<Self, ImportError> {
        let read = |name| find(model, name).map(|path| Config::read(&path)).transpose();
        let config = read(CONFIG)?;
        let processor = read(PREPROCESSOR)?;
        let mut configs = Self::default();
        if let Some(processor) = processor.as_ref().filter(|processor| transformers::is_processor(processor)) {
            configs.source = transformers::preprocessing(processor, config.as_ref())?;
        }
        if let Some(config) = &config {
            if timm::is_config(config) {
                configs.classes = timm::classes(config)?;
                configs.source = configs.source.or(timm::stated(config)?);
            }
            if transformers::is_config(config) {
                configs.classes = configs.classes.or(transformers::classes(config)?);
                configs.source = configs.source.or(transformers::stated(config)?);
                configs.is_for_text = config.has("vocab_size");
            }
        }
        configs.source.files = config.into_iter().chain(processor).map(|config| config.path).collect();
        Ok(configs)
    }

    pub fn resolution(&self) -> Option<[usize; 2]> {
        self.source.stated.resolution
    }

    /// What they say, or only a notice if they are another model's. A size that `is_chosen` tells nothing of that.
    pub fn fitting(mut self, ports: &Ports, is_chosen: bool) -> Source {
        if let Some(reason) = self.misfit(ports, is_chosen) {
            let files: Vec<_> = self.source.files.iter().map(|file| file.display().to_string()).collect();
            let message = format!("{}: not used, as it describes {reason}", files.join(" and "));
            let notices = vec![Notice { code: "config_ignored", message }];
            return Source { notices, files: self.source.files, ..Source::default() };
        }
        self.source.stated.scores = self.classes.and_then(|classes| ports.singled_out(classes));
        self.source.fit(ports);
        self.source
    }

    fn misfit(&self, ports: &Ports, is_chosen: bool) -> Option<String> {
        if self.is_for_text {
            return Some("a model of text".into());
        }
        // A network is often exported at another size than its config's, so the size counts only as a last resort.
        if let Some(classes) = self.classes {
            return (!ports.may_score(classes)).then(|| format!("another model, of {classes} classes"));
        }
        let [height, width] = self.resolution().filter(|_| !is_chosen)?;
        (ports.resolution? != [height, width]).then(|| format!("another model, for images of {height}x{width}"))
    }
}

fn find(model: &Path, name: &str) -> Option<PathBuf> {
    // The model's own link is not followed: in the hub's cache it leads away from the configs.
    let beside = model.is_file().then(|| model.with_file_name(name))?;
    let above = || {
        let folder = model.with_file_name(".").canonicalize().ok()?;
        let folder_name = folder.file_name()?;
        SUBFOLDERS.iter().any(|known| folder_name.eq_ignore_ascii_case(known)).then(|| folder.with_file_name(name))
    };
    [Some(beside), above()].into_iter().flatten().find(|path| path.is_file())
}
