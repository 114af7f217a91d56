//! The policies in `policy/`, built in.

macro_rules! presets {
    ($($name:literal),+) => {
        /// Each preset's name and text.
        pub const PRESETS: &[(&str, &str)] = &[$(($name, include_str!(concat!("../../policy/", $name, ".toml")))),+];
    };
}

presets!(
    "adminer",
    "analytics",
    "dash",
    "django-admin",
    "git-fetch",
    "graphql",
    "jupyterlab",
    "mediawiki",
    "mlflow",
    "model-apis",
    "nicegui",
    "node-red",
    "search",
    "temporal",
    "tiddlywiki",
    "wagtail",
    "webdav",
    "wordpress"
);
