/* rms_norm.h: makes the code of common/norm/ scale each row without centring it. */
#ifndef RMS_NORM_H
#define RMS_NORM_H

#define NORM_CENTRED 0
#define NORM_NAME "rms_norm"
#define NORM_SUMMARY "Rows scaled to a root mean square of 1 and weighted, forward or backward"
#define NORM_DEFAULT_M "2048"
#define NORM_DEFAULT_EPS "1e-6"

#endif
