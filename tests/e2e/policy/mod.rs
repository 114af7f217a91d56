mod captured;
mod classify;
mod commands;
mod load;
mod presets;
mod rules;
mod sign_in;
