// Included first in sanitizer builds. Abseil's and protobuf's headers change their layouts and poison memory when they
// detect a sanitizer, and would then disagree with the prebuilt libraries. All code is still instrumented.
#pragma GCC system_header

#undef __SANITIZE_ADDRESS__
#undef __SANITIZE_THREAD__
#undef __has_feature
