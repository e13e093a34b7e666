mod assemble;
mod links;
mod mutation;
mod root_maps;
mod rules;
