#include "train/input/lapack.h"

#include <dlfcn.h>

Status lapack_open(Lapack *lapack) {
    *lapack = (Lapack){.library = dlopen("liblapack.so.3", RTLD_LAZY | RTLD_LOCAL)};
    if (lapack->library != NULL)
        *(void **)&lapack->dpotrf = dlsym(lapack->library, "dpotrf_");
    if (lapack->dpotrf != NULL)
        *(void **)&lapack->dtrtri = dlsym(lapack->library, "dtrtri_");
    if (lapack->dtrtri == NULL)
        return FAIL_INPUT("--structure spectral needs LAPACK: %s; install liblapack3 with apt, or "
                          "liblapack with conda",
                          dlerror());
    return STATUS_OK;
}

void lapack_close(Lapack *lapack) {
    if (lapack->library != NULL)
        (void)dlclose(lapack->library);
    *lapack = (Lapack){0};
}

/* The lower triangle by rows is Fortran's upper one. */
bool lapack_invert_cholesky(const Lapack *lapack, double *matrix, int order) {
    int info = 0;
    lapack->dpotrf("U", &order, matrix, &order, &info, 1);
    if (info == 0)
        lapack->dtrtri("U", "N", &order, matrix, &order, &info, 1, 1);
    return info == 0;
}
