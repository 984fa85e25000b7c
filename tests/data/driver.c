// A stand-in for NVIDIA's driver, which loads kernels and runs none. Its variables:
//   DRIVER_STATUS   what cuInit returns
//   DRIVER_VERSION  12040 for CUDA 12.4
//   DRIVER_CARDS    a word for each card: its architecture, such as 90, and at most one defect:
//                   b is busy, w gives wrong answers, v is virtual and has no memory pools

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK, BAD_VALUE, UNAVAILABLE = 46, NOT_SUPPORTED = 801 };

static struct Card {
  int architecture;
  char defect;
} cards[8];
static int n_cards;
static __thread struct Card* current;

int cuInit(unsigned flags) {
  n_cards = 0;
  for (char* word = strtok(strdup(getenv("DRIVER_CARDS")), " "); word; word = strtok(0, " ")) {
    sscanf(word, "%d%c", &cards[n_cards].architecture, &cards[n_cards].defect);
    n_cards++;
  }
  return atoi(getenv("DRIVER_STATUS"));
}

int cuDriverGetVersion(int* version) { return *version = atoi(getenv("DRIVER_VERSION")), OK; }
int cuDeviceGetCount(int* count) { return *count = n_cards, OK; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, OK; }
int cuDeviceGetName(char* name, int size, int device) {
  return snprintf(name, size, "Card %c", 'A' + device), OK;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case 16: return *value = 132, OK;        // multiprocessors
    case 39: return *value = 2048, OK;       // threads of each
    case 75: return *value = cards[device].architecture / 10, OK;
    case 76: return *value = cards[device].architecture % 10, OK;
    case 87: return *value = 2, OK;          // how much slower double precision is
    case 97: return *value = 96 << 10, OK;   // shared memory
    case 115: return *value = cards[device].defect != 'v', OK;  // memory pools
    default: return BAD_VALUE;
  }
}

int cuDevicePrimaryCtxRetain(struct Card** context, int device) {
  *context = &cards[device];
  return cards[device].defect == 'b' ? UNAVAILABLE : OK;
}
int cuCtxSetCurrent(struct Card* context) { return current = context, OK; }

int cuDeviceGetDefaultMemPool(void** pool, int device) {
  return cards[device].defect == 'v' ? NOT_SUPPORTED : OK;
}
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = *total = 1 << 30, OK; }
int cuMemAlloc_v2(void** address, size_t bytes) { return *address = malloc(bytes), OK; }
int cuMemAllocAsync(void** address, size_t bytes) {
  return current->defect == 'v' ? NOT_SUPPORTED : cuMemAlloc_v2(address, bytes);
}
int cuMemHostAlloc(void** address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }
int cuMemFree_v2(void* address) { return free(address), OK; }
int cuMemFreeAsync(void* address) { return current->defect == 'v' ? abort(), 0 : cuMemFree_v2(address); }

// Every number read back is the self-test's answer.
int cuMemcpyDtoHAsync_v2(double* to, void* from, size_t bytes) {
  for (size_t i = 0; i < bytes / sizeof *to; i++) to[i] = current->defect == 'w' ? 1.0 : 4.0 / 3.0;
  return OK;
}

int cuModuleLoadData(void** module, const char* cubin) {
  return memcmp(cubin, "\177ELF", 4) == 0 ? OK : BAD_VALUE;
}
int cuFuncGetAttribute(int* value) { return *value = 0, OK; }
// NVRTC 13 asks for this, to keep a cache in the driver.
int cuGetExportTable() { return NOT_SUPPORTED; }

#define SUCCEEDS(name) int name() { return OK; }
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuMemcpyDtoDAsync_v2)
SUCCEEDS(cuMemcpyHtoDAsync_v2)
SUCCEEDS(cuMemPoolSetAttribute)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuModuleGetFunction)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamCreate)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamSynchronize)
