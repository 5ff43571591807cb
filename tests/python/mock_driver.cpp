// A stand-in for libcuda, with host memory for a GPU's. It checks each call as the driver would, runs no kernel, and
// prints the calls that a test cannot otherwise see. MOCK_FAIL=function:status makes one function fail, and MOCK_GPUS
// says how many GPUs there are; MOCK_VERSION and MOCK_PTX are the newest CUDA and PTX that it knows, and MOCK_PAGEABLE
// lets kernels read any host memory: 1 by page faults, and 2 by the host's page tables. Work stays unfinished until
// something waits for it.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

extern "C" [[gnu::weak]] int PyGILState_Check();

namespace {

enum { SUCCESS = 0, INVALID_VALUE = 1, INVALID_CONTEXT = 201, UNSUPPORTED_PTX_VERSION = 222, NOT_FOUND = 500 };
enum { OUT_OF_MEMORY = 2, INVALID_HANDLE = 400, NOT_READY = 600, ALREADY_PINNED = 712 };
enum { CAPTURE_UNSUPPORTED = 900, CAPTURE_IMPLICIT = 906 };
enum { UNIFIED = 4, RELAXED = 2, READ_ONLY = 8 };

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
const size_t MEMORY_BYTES = 64 << 20;
int primaryContexts[2];
thread_local std::vector<void *> contexts;
thread_local int captureMode;
// All that kernels can address, and those of them that are on the host.
std::map<const char *, size_t> allocations;
std::set<const char *> pinned;

// The stream that an event follows, and how much had been queued on it.
struct Event {
  uintptr_t stream;
  size_t mark;
};
struct Stream {
  size_t queued, done;
};
std::map<uintptr_t, Stream> streams;
// Streams are numbered from here, and a test may make up any smaller number for another library's.
const uintptr_t FIRST_STREAM = 1000;
uintptr_t nextStream = FIRST_STREAM, captured;
bool spoiled, waitedWithGil;
int fills;
std::atomic<int> libraries;
size_t stackBytes = 1024;

int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }
const char *onGpu() { return contexts.back() == primaryContexts ? "" : " on GPU 1"; }

// Whether a call that may not be made during a capture has just spoiled one.
bool spoils(bool unsafe = true) { return captured && unsafe && (spoiled = true); }
bool spoilsOn(uintptr_t stream) { return spoils(!stream && captured >= FIRST_STREAM); }

size_t bytesInUse() {
  size_t total = 0;
  for (auto [start, bytes] : allocations)
    total += pinned.count(start) ? 0 : bytes;
  return total;
}

int forced(const char *function) {
  const char *setting = getenv("MOCK_FAIL");
  std::string prefix = std::string(function) + ":";
  return setting && !strncmp(setting, prefix.c_str(), prefix.size()) ? atoi(setting + prefix.size()) : SUCCESS;
}

bool onDevice(const char *start, size_t bytes) {
  auto after = allocations.upper_bound(start);
  return after != allocations.begin() && (--after, start + bytes <= after->first + after->second);
}

bool isWritable(const char *address) {
  std::ifstream maps("/proc/self/maps");
  char *start, *end, writes;
  for (std::string line; getline(maps, line);)
    if (sscanf(line.c_str(), "%p-%p %*c%c", &start, &end, &writes) == 3 && start <= address && address < end)
      return writes == 'w';
  return false;
}

} // namespace

#define REQUIRE(condition, status)                                                                                     \
  if (!(condition))                                                                                                    \
  return status
#define IN_CONTEXT                                                                                                     \
  REQUIRE(!contexts.empty() && (contexts.back() == primaryContexts || contexts.back() == primaryContexts + 1),         \
          INVALID_CONTEXT);                                                                                            \
  REQUIRE(!forced(__func__), forced(__func__))

extern "C" {

int cuInit(unsigned) { return setvbuf(stdout, nullptr, _IONBF, 0), forced(__func__); }
int cuGetErrorName(int, const char **text) { return *text = "MOCK_ERROR", SUCCESS; }
int cuGetErrorString(int, const char **text) { return *text = "the mock says no", SUCCESS; }
int cuDeviceGetCount(int *count) { return *count = setting("MOCK_GPUS", 1), SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Mock GPU"), SUCCESS; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &primaryContexts[device], SUCCESS; }
int cuDeviceTotalMem_v2(size_t *bytes, int) { return *bytes = MEMORY_BYTES, SUCCESS; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return memset(uuid, 0xA0 + device, 16), SUCCESS; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { return *can = device != peer, SUCCESS; }
int cuDriverGetVersion(int *version) { return *version = setting("MOCK_VERSION", 12040), SUCCESS; }
int cuProfilerStart() { return puts("start profiling"), SUCCESS; }
int cuProfilerStop() { return puts("stop profiling"), SUCCESS; }
int cuThreadExchangeStreamCaptureMode(int *mode) { return std::swap(*mode, captureMode), SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int) {
  if (attribute == 88 || attribute == 100)
    return *value = setting("MOCK_PAGEABLE", 0) > (attribute == 100), SUCCESS;
  // Multiprocessors, the watchdog, the bus, threads in each, major, minor, and the shared memory to opt in to.
  const std::map<int, int> values = {{16, 84}, {17, 0}, {33, 7}, {39, 4}, {75, 8}, {76, 6}, {97, SHARED_BYTES}};
  REQUIRE(values.count(attribute), INVALID_VALUE);
  return *value = values.at(attribute), SUCCESS;
}

int cuCtxGetCurrent(void **context) { return *context = contexts.empty() ? nullptr : contexts.back(), SUCCESS; }
int cuCtxPushCurrent_v2(void *context) { return contexts.push_back(context), SUCCESS; }
int cuCtxPopCurrent_v2(void **context) { return *context = contexts.back(), contexts.pop_back(), SUCCESS; }
int cuCtxSetCurrent(void *context) { return contexts = {context}, SUCCESS; }

int cuCtxGetLimit(size_t *value, int limit) {
  IN_CONTEXT;
  REQUIRE(limit == 0, INVALID_VALUE);
  return *value = stackBytes, SUCCESS;
}

int cuCtxSetLimit(int limit, size_t value) {
  IN_CONTEXT;
  REQUIRE(limit == 0, INVALID_VALUE);
  REQUIRE(!spoils(), CAPTURE_UNSUPPORTED);
  waitedWithGil |= PyGILState_Check && PyGILState_Check();
  return printf("stack %zu\n", stackBytes = value), SUCCESS;
}

int cuCtxSynchronize() {
  IN_CONTEXT;
  REQUIRE(!spoils(), CAPTURE_UNSUPPORTED);
  waitedWithGil |= PyGILState_Check && PyGILState_Check();
  for (auto &[_, stream] : streams)
    stream.done = stream.queued;
  return SUCCESS;
}

int cuStreamCreate(uintptr_t *stream, unsigned) {
  IN_CONTEXT;
  return streams[*stream = nextStream++] = {}, SUCCESS;
}

int cuStreamDestroy_v2(uintptr_t stream) {
  IN_CONTEXT;
  REQUIRE(streams.count(stream), INVALID_HANDLE);
  return SUCCESS;
}

int cuStreamSynchronize(uintptr_t stream) {
  IN_CONTEXT;
  REQUIRE(!spoils(stream == captured) && !spoilsOn(stream), CAPTURE_UNSUPPORTED);
  if (stream)
    printf("wait for stream %zu\n", stream);
  return streams[stream].done = streams[stream].queued, SUCCESS;
}

int cuStreamIsCapturing(uintptr_t stream, int *state) {
  IN_CONTEXT;
  REQUIRE(stream || captured < FIRST_STREAM, CAPTURE_IMPLICIT);
  return *state = captured && stream == captured, SUCCESS;
}

int cuStreamAddCallback(uintptr_t stream, void (*callback)(uintptr_t, int, void *), void *data, unsigned) {
  IN_CONTEXT;
  return callback(stream, SUCCESS, data), SUCCESS;
}

int cuStreamWaitEvent(uintptr_t stream, Event *event, unsigned) {
  IN_CONTEXT;
  REQUIRE(!spoils((stream == captured) != (event->stream == captured)), CAPTURE_UNSUPPORTED);
  return printf("stream %zu follows %zu%s\n", stream, event->stream, onGpu()), SUCCESS;
}

int cuEventCreate(Event **event, unsigned) {
  IN_CONTEXT;
  return *event = new Event{}, SUCCESS;
}

int cuEventDestroy_v2(Event *event) {
  IN_CONTEXT;
  return delete event, SUCCESS;
}

int cuEventRecord(Event *event, uintptr_t stream) {
  IN_CONTEXT;
  REQUIRE(!spoilsOn(stream), CAPTURE_IMPLICIT);
  return *event = {stream, streams[stream].queued}, SUCCESS;
}

int cuEventQuery(Event *event) {
  IN_CONTEXT;
  REQUIRE(!spoils(captureMode != RELAXED), CAPTURE_UNSUPPORTED);
  return streams[event->stream].done >= event->mark ? SUCCESS : NOT_READY;
}

int cuEventSynchronize(Event *event) {
  IN_CONTEXT;
  return streams[event->stream].done = std::max(streams[event->stream].done, event->mark), SUCCESS;
}

// Each piece of work takes a millisecond.
int cuEventElapsedTime(float *time, Event *start, Event *end) {
  IN_CONTEXT;
  REQUIRE(!cuEventQuery(start) && !cuEventQuery(end), NOT_READY);
  return *time = end->mark - start->mark, SUCCESS;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
  IN_CONTEXT;
  return *free = MEMORY_BYTES - bytesInUse(), *total = MEMORY_BYTES, SUCCESS;
}

int cuMemAlloc_v2(char **address, size_t bytes) {
  IN_CONTEXT;
  REQUIRE(bytes, INVALID_VALUE);
  REQUIRE(!spoils(captureMode != RELAXED), CAPTURE_UNSUPPORTED);
  REQUIRE(bytes <= MEMORY_BYTES - bytesInUse(), OUT_OF_MEMORY);
  *address = static_cast<char *>(aligned_alloc(256, (bytes + 255) / 256 * 256));
  return allocations[*address] = bytes, SUCCESS;
}

int cuMemFree_v2(char *address) {
  IN_CONTEXT;
  REQUIRE(!spoils(), CAPTURE_UNSUPPORTED);
  REQUIRE(!pinned.count(address) && allocations.erase(address), INVALID_VALUE);
  return free(address), SUCCESS;
}

int cuMemAllocManaged(char **address, size_t bytes, unsigned) { return cuMemAlloc_v2(address, bytes); }

int cuMemHostAlloc(char **address, size_t bytes, unsigned) {
  int status = cuMemAlloc_v2(address, bytes);
  return status ? status : (pinned.insert(*address), SUCCESS);
}

int cuMemFreeHost(char *address) { return pinned.erase(address) ? cuMemFree_v2(address) : INVALID_VALUE; }

int cuMemHostRegister_v2(char *address, size_t bytes, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(!onDevice(address, 1), ALREADY_PINNED);
  REQUIRE(flags & READ_ONLY || isWritable(address), INVALID_VALUE);
  return pinned.insert(address), allocations[address] = bytes, SUCCESS;
}

int cuMemHostUnregister(char *address) {
  IN_CONTEXT;
  return pinned.erase(address) && allocations.erase(address) ? SUCCESS : INVALID_VALUE;
}

int cuPointerGetAttribute(void *value, int attribute, char *address) {
  IN_CONTEXT;
  REQUIRE((attribute == 2 || attribute == 3) && onDevice(address, 1), INVALID_VALUE);
  if (attribute == 2) // the kind of memory
    return *static_cast<unsigned *>(value) = 1, SUCCESS;
  return *static_cast<char **>(value) = address, SUCCESS; // the device pointer
}

int cuMemGetAddressRange_v2(const char **base, size_t *bytes, char *address) {
  IN_CONTEXT;
  REQUIRE(onDevice(address, 1), NOT_FOUND);
  auto found = --allocations.upper_bound(address);
  return *base = found->first, *bytes = found->second, SUCCESS;
}

// A handle is an address, so it works only within the process.
struct IpcHandle {
  char *address, unused[56];
};

int cuIpcGetMemHandle(IpcHandle *handle, char *address) {
  IN_CONTEXT;
  REQUIRE(allocations.count(address), INVALID_VALUE);
  return handle->address = address, SUCCESS;
}

int cuIpcOpenMemHandle_v2(char **address, IpcHandle handle, unsigned) {
  IN_CONTEXT;
  REQUIRE(allocations.count(handle.address), INVALID_VALUE);
  return *address = handle.address, SUCCESS;
}

int cuIpcCloseMemHandle(char *address) {
  IN_CONTEXT;
  REQUIRE(allocations.count(address), INVALID_VALUE);
  return puts("close an IPC handle"), SUCCESS;
}

int cuMemsetD8Async(char *to, unsigned char value, size_t bytes, uintptr_t stream) {
  IN_CONTEXT;
  REQUIRE(onDevice(to, bytes) && !spoilsOn(stream), INVALID_VALUE);
  return memset(to, value, bytes), ++fills, ++streams[stream].queued, SUCCESS;
}

int cuMemcpyAsync(char *to, const char *from, size_t bytes, uintptr_t stream) {
  IN_CONTEXT;
  REQUIRE((onDevice(to, bytes) || onDevice(from, bytes)) && !spoilsOn(stream), INVALID_VALUE);
  return memcpy(to, from, bytes), ++streams[stream].queued, SUCCESS;
}

int cuMemcpy2DAsync_v2(const Copy2D *copy, uintptr_t stream) {
  IN_CONTEXT;
  auto row = [](const Side &side, size_t y) { return side.device + (side.y + y) * side.pitch + side.x; };
  int sidesOnDevice = 0;
  for (const Side &side : {copy->from, copy->to}) {
    REQUIRE(side.pitch >= copy->width && side.memoryType == UNIFIED, INVALID_VALUE);
    sidesOnDevice += onDevice(row(side, 0), (copy->height - 1) * side.pitch + copy->width);
  }
  REQUIRE(sidesOnDevice && !spoilsOn(stream), INVALID_VALUE);
  for (size_t y = 0; y < copy->height; ++y)
    memcpy(row(copy->to, y), row(copy->from, y), copy->width);
  return ++streams[stream].queued, SUCCESS;
}

int cuModuleLoadDataEx(std::string **module, const char *ptx, unsigned count, int *options, char **values) {
  if (forced(__func__) && count == 2 && options[0] == 5 && options[1] == 6) // the error log, and its size
    snprintf(values[0], reinterpret_cast<size_t>(values[1]), "line 7: the assembler's complaint");
  IN_CONTEXT;
  REQUIRE(strstr(ptx, ".target sm_86"), INVALID_VALUE);
  REQUIRE(bytesInUse() < MEMORY_BYTES, OUT_OF_MEMORY);
  return *module = new std::string(ptx), SUCCESS;
}

int cuModuleUnload(std::string *module) {
  IN_CONTEXT;
  return delete module, SUCCESS;
}

// A library is its one module.
int cuLibraryLoadData(std::string **library, const char *ptx) {
  IN_CONTEXT;
  int status = cuModuleLoadDataEx(library, ptx, 0, nullptr, nullptr);
  return libraries += status == SUCCESS, status;
}

int cuLibraryGetModule(std::string **module, std::string *library) {
  IN_CONTEXT;
  return *module = library, SUCCESS;
}

int cuLibraryUnload(std::string *library) { return --libraries, delete library, SUCCESS; }
int mockLibraries() { return libraries; }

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
  if (attribute == 9) // the carveout
    return printf("prefer %d%% shared memory\n", value), SUCCESS;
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
  REQUIRE(!version || lround(10 * atof(version + 10)) <= setting("MOCK_PTX", 90), UNSUPPORTED_PTX_VERSION);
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
                   unsigned sharedBytes, uintptr_t stream, void **parameters, void **extra) {
  IN_CONTEXT;
  REQUIRE(sharedBytes <= sharedLimit && !spoilsOn(stream) && !extra, INVALID_VALUE);
  ++streams[stream].queued;
  printf("launch %ux%ux%u of %ux%ux%u", gx, gy, gz, bx, by, bz);
  if (stream)
    printf(" on stream %zu", stream);
  fputs(onGpu(), stdout);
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
                              unsigned bz, unsigned sharedBytes, uintptr_t stream, void **parameters) {
  printf("cooperative ");
  return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, sharedBytes, stream, parameters, nullptr);
}

void mockSetGlobal(const char *bytes) { memcpy(global, bytes, sizeof global); }
void mockBeginCapture(int stream) { captured = stream, spoiled = false; }
// Gives whether the capture is still valid.
int mockEndCapture() { return captured = 0, !spoiled; }
int mockUnfinished(int stream) { return streams[stream].queued - streams[stream].done; }
int mockWaitedWithGil() { return waitedWithGil; }
int mockFills() { return fills; }
size_t mockLiveAllocations() { return allocations.size(); }
}
