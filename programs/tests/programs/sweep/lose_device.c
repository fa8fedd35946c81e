// Stands in front of the Vulkan loader, whose path is LOADER. In a process that has the argument named by
// LOSE_DEVICE_OF, the device is lost during the timed loop, as after a driver reset.

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { ERROR_DEVICE_LOST = -4, HEALTHY_SUBMISSIONS = 700 };

typedef void *Lookup(void *owner, const char *name);
typedef int32_t Submit(void *queue, uint32_t count, const void *submissions, uint64_t fence);

static Lookup *device_lookup;
static Submit *submit;
static int is_victim, submitted;

__attribute__((constructor)) static void read_arguments(int count, char **arguments) {
  for (int index = 0; index < count; index++) {
    is_victim |= !strcmp(arguments[index], getenv("LOSE_DEVICE_OF"));
  }
}

static int32_t submit_until_lost(void *queue, uint32_t count, const void *submissions, uint64_t fence) {
  return ++submitted > HEALTHY_SUBMISSIONS ? ERROR_DEVICE_LOST : submit(queue, count, submissions, fence);
}

static void *look_up_on_device(void *device, const char *name) {
  void *function = device_lookup(device, name);
  if (is_victim && !strcmp(name, "vkQueueSubmit")) {
    submit = function;
    return submit_until_lost;
  }
  return function;
}

void *vkGetInstanceProcAddr(void *instance, const char *name) {
  Lookup *instance_lookup = dlsym(dlopen(LOADER, RTLD_NOW | RTLD_DEEPBIND), "vkGetInstanceProcAddr");
  void *function = instance_lookup(instance, name);
  if (function && !strcmp(name, "vkGetDeviceProcAddr")) {
    device_lookup = function;
    return look_up_on_device;
  }
  return function;
}
