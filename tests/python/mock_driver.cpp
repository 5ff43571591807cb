// A stand-in for libcuda, with host memory for a GPU's. It checks each call as the driver would, runs no kernel, and
// prints the calls that a test cannot otherwise see. MOCK_FAIL=function:status makes one function fail.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

enum { SUCCESS = 0, INVALID_VALUE = 1, INVALID_CONTEXT = 201, UNSUPPORTED_PTX_VERSION = 222, NOT_FOUND = 500 };
enum { HOST = 1, DEVICE = 2 };

struct Side {
  size_t x, y;
  int memoryType;
  char *host, *device;
  void *array;
  size_t pitch;
};
struct Copy2D {
  Side from, to;
  size_t width, height;
};

struct Link {
  char *log;
  size_t logBytes;
  std::vector<std::string> inputs;
};

const int SHARED_BYTES = 101376, STATIC_SHARED_BYTES = 1024;
unsigned sharedLimit = 49152;
char global[48];
int primaryContext;
thread_local std::vector<void *> contexts;
std::map<const char *, size_t> allocations;

int forced(const char *function) {
  const char *setting = getenv("MOCK_FAIL");
  std::string prefix = std::string(function) + ":";
  return setting && !strncmp(setting, prefix.c_str(), prefix.size()) ? atoi(setting + prefix.size()) : SUCCESS;
}

bool onDevice(const char *start, size_t bytes) {
  auto after = allocations.upper_bound(start);
  return after != allocations.begin() && (--after, start + bytes <= after->first + after->second);
}

} // namespace

#define REQUIRE(condition, status)                                                                                     \
  if (!(condition))                                                                                                    \
  return status
#define IN_CONTEXT                                                                                                     \
  REQUIRE(!contexts.empty() && contexts.back() == &primaryContext, INVALID_CONTEXT);                                   \
  REQUIRE(!forced(__func__), forced(__func__))

extern "C" {

int cuInit(unsigned) { return setvbuf(stdout, nullptr, _IONBF, 0), forced(__func__); }
int cuGetErrorName(int, const char **text) { return *text = "MOCK_ERROR", SUCCESS; }
int cuGetErrorString(int, const char **text) { return *text = "the mock says no", SUCCESS; }
int cuDeviceGetCount(int *count) { return *count = 1, SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Mock GPU"), SUCCESS; }
int cuDevicePrimaryCtxRetain(void **context, int) { return *context = &primaryContext, SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int) {
  // Multiprocessors, major, minor, and the shared memory that a block may opt in to.
  const std::map<int, int> values = {{16, 84}, {75, 8}, {76, 6}, {97, SHARED_BYTES}};
  REQUIRE(values.count(attribute), INVALID_VALUE);
  return *value = values.at(attribute), SUCCESS;
}

int cuCtxGetCurrent(void **context) { return *context = contexts.empty() ? nullptr : contexts.back(), SUCCESS; }
int cuCtxPushCurrent_v2(void *context) { return contexts.push_back(context), SUCCESS; }
int cuCtxPopCurrent_v2(void **context) { return *context = contexts.back(), contexts.pop_back(), SUCCESS; }
int cuCtxSetCurrent(void *context) { return contexts = {context}, SUCCESS; }

int cuCtxSynchronize() {
  IN_CONTEXT;
  return SUCCESS;
}

int cuStreamSynchronize(uintptr_t stream) {
  IN_CONTEXT;
  if (stream)
    printf("wait for stream %zu\n", stream);
  return SUCCESS;
}

int cuMemAlloc_v2(char **address, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(bytes, INVALID_VALUE);
  *address = static_cast<char *>(aligned_alloc(256, (bytes + 255) / 256 * 256));
  return allocations[*address] = bytes, SUCCESS;
}

int cuMemFree_v2(char *address) {
  IN_CONTEXT;
  REQUIRE(allocations.erase(address), INVALID_VALUE);
  return free(address), SUCCESS;
}

int cuPointerGetAttribute(char **value, int attribute, char *address) {
  IN_CONTEXT;
  REQUIRE(attribute == 3 && onDevice(address, 1), INVALID_VALUE); // the device pointer
  return *value = address, SUCCESS;
}

int cuMemcpyHtoD_v2(char *to, const char *from, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(onDevice(to, bytes), INVALID_VALUE);
  return memcpy(to, from, bytes), SUCCESS;
}

int cuMemcpyDtoH_v2(char *to, const char *from, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(onDevice(from, bytes), INVALID_VALUE);
  return memcpy(to, from, bytes), SUCCESS;
}

int cuMemcpy2DUnaligned_v2(const Copy2D *copy) {
  IN_CONTEXT;
  auto row = [](const Side &side, size_t y) {
    return (side.memoryType == HOST ? side.host : side.device) + (side.y + y) * side.pitch + side.x;
  };
  for (const Side &side : {copy->from, copy->to}) {
    REQUIRE(side.pitch >= copy->width, INVALID_VALUE);
    size_t span = (copy->height - 1) * side.pitch + copy->width;
    REQUIRE(side.memoryType == (onDevice(row(side, 0), span) ? DEVICE : HOST), INVALID_VALUE);
  }
  for (size_t y = 0; y < copy->height; ++y)
    memcpy(row(copy->to, y), row(copy->from, y), copy->width);
  return SUCCESS;
}

int cuModuleLoadDataEx(std::string **module, const char *ptx, unsigned count, int *options, char **values) {
  if (forced(__func__) && count == 2 && options[0] == 5 && options[1] == 6) // the error log, and its size
    snprintf(values[0], reinterpret_cast<size_t>(values[1]), "line 7: the assembler's complaint");
  IN_CONTEXT;
  REQUIRE(strstr(ptx, ".target sm_86"), INVALID_VALUE);
  return *module = new std::string(ptx), SUCCESS;
}

int cuModuleUnload(std::string *module) {
  IN_CONTEXT;
  return delete module, SUCCESS;
}

// A function is its list of parameters in the PTX.
int cuModuleGetFunction(const char **function, std::string *module, const char *name) {
  IN_CONTEXT;
  *function = strstr(module->c_str(), (".entry " + std::string(name) + "(").c_str());
  return *function ? SUCCESS : NOT_FOUND;
}

int cuFuncGetAttribute(int *value, int attribute, const char *) {
  if (attribute == 3 || attribute == 4) // the bytes of local memory, or the registers
    return *value = attribute == 3 ? 24 : 40, SUCCESS;
  REQUIRE(attribute <= 1, INVALID_VALUE); // the most threads in a block, or the static shared memory
  return *value = attribute ? STATIC_SHARED_BYTES : 640, SUCCESS;
}

int cuFuncSetAttribute(const char *, int attribute, int value) {
  IN_CONTEXT;
  REQUIRE(attribute == 8 && value + STATIC_SHARED_BYTES <= SHARED_BYTES, INVALID_VALUE); // the most dynamic shared memory
  return printf("allow %u shared bytes\n", sharedLimit = value), SUCCESS;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const char *, int threads, size_t) {
  IN_CONTEXT;
  return *blocks = 1536 / threads, SUCCESS;
}

// All modules share one global.
int cuModuleGetGlobal_v2(char **address, size_t *bytes, std::string *module, const char *name) {
  IN_CONTEXT;
  REQUIRE(strstr(module->c_str(), (" " + std::string(name) + "[48]").c_str()), NOT_FOUND);
  return *address = global, *bytes = allocations[global] = sizeof global, SUCCESS;
}

int cuLinkCreate_v2(unsigned count, int *options, char **values, Link **link) {
  IN_CONTEXT;
  REQUIRE(count == 2 && options[0] == 5 && options[1] == 6, INVALID_VALUE);
  return *link = new Link{values[0], reinterpret_cast<size_t>(values[1]), {}}, SUCCESS;
}

int cuLinkAddData_v2(Link *link, int kind, const char *data, size_t bytes, const char *name, unsigned count, int *,
                     char **) {
  IN_CONTEXT;
  REQUIRE(!count && kind <= 4 && (kind != 1 || strlen(data) + 1 == bytes), INVALID_VALUE); // 1 is PTX
  const char *version = kind == 1 ? strstr(data, "\n.version ") : nullptr;
  REQUIRE(!version || strncmp(version, "\n.version 9.0", 13) <= 0, UNSUPPORTED_PTX_VERSION);
  printf("link %s as %d\n", name, kind);
  return link->inputs.emplace_back(data, bytes), SUCCESS;
}

// The result is the first input.
int cuLinkComplete(Link *link, const char **image, size_t *bytes) {
  if (forced(__func__))
    snprintf(link->log, link->logBytes, "the linker's complaint");
  IN_CONTEXT;
  return *image = link->inputs[0].data(), *bytes = link->inputs[0].size(), SUCCESS;
}

int cuLinkDestroy(Link *link) {
  IN_CONTEXT;
  return delete link, SUCCESS;
}

int cuLaunchKernel(const char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned sharedBytes, void *stream, void **parameters, void **extra) {
  IN_CONTEXT;
  REQUIRE(sharedBytes <= sharedLimit && !stream && !extra, INVALID_VALUE);
  printf("launch %ux%ux%u of %ux%ux%u", gx, gy, gz, bx, by, bz);
  sharedBytes ? printf(" sharing %u:", sharedBytes) : printf(":");
  const char *end = strchr(function, ')');
  for (const char *at = function; (at = strstr(at + 1, ".param .")) && at < end;) {
    uint64_t value = 0;
    memcpy(&value, *parameters++, atoi(at + strlen(".param .u")) / 8);
    onDevice(reinterpret_cast<char *>(value), 1) ? printf(" pointer") : printf(" %ld", static_cast<int64_t>(value));
  }
  return puts(""), SUCCESS;
}

int cuLaunchCooperativeKernel(const char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                              unsigned bz, unsigned sharedBytes, void *stream, void **parameters) {
  printf("cooperative ");
  return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, sharedBytes, stream, parameters, nullptr);
}

void mockSetGlobal(const char *bytes) { memcpy(global, bytes, sizeof global); }
size_t mockLiveAllocations() { return allocations.size(); }
}
