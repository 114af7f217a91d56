//! The protobuf schemas that a policy names.

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use prost_reflect::{DescriptorPool, MessageDescriptor};

/// Each file has a pool of its own, so that two may define or import the same names.
#[derive(Clone, Debug, Default)]
pub struct Schemas(Vec<DescriptorPool>);

impl Schemas {
    /// `names` are `.proto` sources or descriptor sets, relative to the file `policy`.
    pub fn load(policy: &Path, names: &[String]) -> Result<Self, String> {
        let load =
            |name: &String| load(policy, name).map_err(|cause| format!("protobuf schema {name}: {cause}"));
        names.iter().map(load).collect::<Result<_, _>>().map(Self)
    }

    /// A descriptor set in base64 for each file, for a gate that may not be able to read them.
    pub fn to_sets(&self) -> Vec<String> {
        self.0.iter().map(|pool| STANDARD.encode(pool.encode_to_vec())).collect()
    }

    /// `sets` has one for each of the policy's `names`.
    pub fn from_sets(names: &[String], sets: &[String]) -> Result<Self, String> {
        if names.len() != sets.len() {
            return Err("`protobuf` needs a descriptor set for each schema that the policy names".into());
        }
        let decode = |(name, set)| {
            let bytes = STANDARD.decode(set).map_err(|error| error.to_string());
            bytes
                .and_then(|bytes| from_set(&bytes))
                .map_err(|cause| format!("protobuf schema {name}: {cause}"))
        };
        names.iter().zip(sets).map(decode).collect::<Result<_, _>>().map(Self)
    }

    /// These, and after them `others`.
    pub fn and(&self, others: &Self) -> Self {
        Self([&self.0[..], &others.0].concat())
    }

    /// The request of the method that a path ends in, as in `/twirp/shop.Orders/Refund`.
    pub(super) fn input_of(&self, path: &str) -> Option<MessageDescriptor> {
        let mut segments = path.rsplit('/');
        let (method, service) = (segments.next()?, segments.next()?);
        let mut services = self.0.iter().filter_map(|pool| pool.get_service_by_name(service));
        services.find_map(|service| Some(service.methods().find(|it| it.name() == method)?.input()))
    }
}

fn load(policy: &Path, name: &str) -> Result<DescriptorPool, String> {
    let folder = std::path::absolute(policy).map_err(|error| error.to_string())?.with_file_name("");
    let file = folder.join(name).canonicalize().map_err(|error| format!("can't read it: {error}"))?;
    if file.extension().is_none_or(|extension| extension != "proto") {
        return from_set(&std::fs::read(&file).map_err(|error| format!("can't read it: {error}"))?);
    }
    // Its `Debug` form is the one that names the file and the line.
    let explain = |error: protox::Error| format!("{error:?}");
    let mut compiler = protox::Compiler::new([file.with_file_name(""), folder]).map_err(explain)?;
    Ok(compiler.open_file(&file).map_err(explain)?.descriptor_pool())
}

fn from_set(bytes: &[u8]) -> Result<DescriptorPool, String> {
    DescriptorPool::decode(bytes).map_err(|error| {
        format!("it is not a whole descriptor set, as `protoc --include_imports -o FILE` writes: {error}")
    })
}
