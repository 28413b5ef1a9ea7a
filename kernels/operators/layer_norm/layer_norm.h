/* layer_norm.h: makes the code of common/norm/ centre each row and add a bias. */
#ifndef LAYER_NORM_H
#define LAYER_NORM_H

#define NORM_CENTRED 1
#define NORM_NAME "layer_norm"
#define NORM_SUMMARY                                                                               \
    "Rows centred, scaled to a variance of 1, weighted and biased, forward or backward"
#define NORM_DEFAULT_M "4096"
#define NORM_DEFAULT_EPS "1e-5"

#endif
