#include "kernels/device.h"

#include <string.h>

#include "kernels/cpu/cpu.h"
#include "kernels/ref/ref.h"

Status device_open(const char *kernels, Device *device) {
    *device = (Device){.backend = &REF_BACKEND};
    if (kernels != NULL && strcmp(kernels, REF_BACKEND.kernels) == 0)
        return STATUS_OK;
    return cpu_select(kernels, &device->backend);
}

Tensor device_tensor(const Device *device, Tensor shape) {
    shape.data = device->backend->allocate(tensor_bytes(shape));
    shape.loan = 0;
    return shape;
}

Tensor device_tensor_from(const Device *device, Tensor shape, const void *rows) {
    Tensor tensor = device_tensor(device, shape);
    device_upload(device, tensor, rows);
    return tensor;
}

void device_free(const Device *device, Tensor *tensor) {
    if (tensor->data != NULL)
        device->backend->release(tensor->data);
    *tensor = NO_TENSOR;
}

void device_upload(const Device *device, Tensor to, const void *from) {
    if (!device->rehearsing && to.rows > 0)
        device->backend->upload(to, from);
}

void device_download(const Device *device, void *to, Tensor from) {
    if (!device->rehearsing && from.rows > 0)
        device->backend->download(to, from);
}
