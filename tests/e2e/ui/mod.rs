//! What a person sees and answers.

pub mod prompt;
