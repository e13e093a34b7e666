mod assemble;
mod exercise;
mod links;
mod mutation;
mod root_maps;
mod rules;
