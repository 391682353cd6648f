void R_init_musscrat_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_musscrat(void *dll) {
  register_extendr_panic_hook();
  R_init_musscrat_extendr(dll);
}
