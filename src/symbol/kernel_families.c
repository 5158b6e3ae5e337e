#include "symbol/kernel_families.h"

#include <limits.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbol/kernel_names.h"

#define MAX_WORD_LENGTH 63
#define FAMILY_LABEL(constant, label) label,

const char *const family_labels[] = {FAMILIES(FAMILY_LABEL) NULL};

/* The first match counts. A name often has the words of several families, so a specific word must
 * come before a general one: "distribution_" before "_norm", and "implicit_gemm" before "gemm". */
static const struct {
    enum family family;
    const char *words;
} patterns[] = {
    /* TorchInductor names a kernel after all the operations around it, so its prefix comes first.
     */
    {FAMILY_ELEMENTWISE, "^triton_poi_"},
    {FAMILY_ATTENTION, "^triton_tem_fused_flex"},
    {FAMILY_CONVOLUTION, "^triton_tem_fused_conv"},
    {FAMILY_PRODUCT, "^triton_tem_"},
    {FAMILY_COPY, "^[memcpy|^[memset|nchwtonhwc|nhwctonchw|addpadding|tensortransform|"
                  "converttensor|reshape_and_cache|::copy<"},
    {FAMILY_OPTIMIZER, "^triton_for_|multi_tensor_apply|^adam|_adam|:adam|fusedadam|sgd_"},
    {FAMILY_ELEMENTWISE, "dropout_kernel|masked_scale|fillfunctor|act_and_mul|rotary"},
    {FAMILY_RANDOM, "distribution_|curand|philox|threefry|randperm|gen_sequenced|samplingfromprob"},
    {FAMILY_NORMALISATION, "layer_norm|layernorm|batch_norm|batchnorm|group_norm|groupnorm|"
                           "rms_norm|rmsnorm|gammabeta|rowwisemoments|bn_fw|bn_bw"},
    {FAMILY_SOFTMAX, "softmax|nll_loss|cross_entropy"},
    {FAMILY_REDUCTION, "^triton_red_|^triton_per_"},
    {FAMILY_COMMUNICATION, "allreduce|all_reduce|allgather|all_gather|reduce_scatter|alltoall|"
                           "cross_device_reduce|deep_ep::|mscclkernel"},
    {FAMILY_ATTENTION, "attention|attn|flash_|flash::|fmha|sdpa|compute_dot_do_o|convert_dq_|"
                       "withpagedkv|withraggedkv|withkvcache|mergestates"},
    {FAMILY_CONVOLUTION, "fprop|dgrad|wgrad|implicit_gemm|implicitgemm|^igemm_|convol|conv1d|"
                         "conv2d|conv3d|conv_|winograd|scudnn|im2col|col2im"},
    {FAMILY_SPARSE, "spmv|spmm|spgemm|csrmv|csrmm|sparse"},
    {FAMILY_SOLVER, "getrf|potrf|geqrf|sytrd|syev|gesvd|trsm|trsv|larf"},
    {FAMILY_PRODUCT, "gemm|gemv|matmul|nvjet|^cijk_|splitk|marlin|fused_moe|syrk"},
    {FAMILY_FFT, "fft"},
    {FAMILY_POOLING, "_pool|pooling|upsample|grid_sampler"},
    {FAMILY_SORTING, "sort|topk|scan"},
    {FAMILY_INDEXING, "index_|indexselect|indexfunc|indexing_|gather|scatter|embedding|"
                      "compute_grad_weight|cupy_take"},
    {FAMILY_COPY, "copy|memcpy|transpose|concatenate|roll_cuda|flip_kernel|permute"},
    {FAMILY_ELEMENTWISE, "elementwise"},
    {FAMILY_REDUCTION, "reduc|cupy_sum|cupy_mean|cupy_max|cupy_min|cupy_argm|dot_kernel|nrm2"},
    {FAMILY_NORMALISATION, "^norm|_norm"},
    {FAMILY_ELEMENTWISE, "^cupy_|^loop_|^wrapped_|axpy|gelu|silu|relu|^rope|::transform_kernel"},
};

bool name_has_any(const char *name, const char *words)
{
    /* A configuration's label holds the user's names of parameters, such as "index_ptr". */
    const char *end = strchrnul(name, name_has_config(name) ? ' ' : '\0');
    while (*words) {
        bool at_start = *words == '^';
        words += at_start;
        size_t length = strcspn(words, "|");
        char word[MAX_WORD_LENGTH + 1] = "";
        memcpy(word, words, MIN(length, MAX_WORD_LENGTH));
        const char *found = at_start ? NULL : strcasestr(name, word);
        if (at_start ? strncasecmp(name, word, length) == 0 : found && found < end)
            return true;
        words += length + (words[length] == '|');
    }
    return false;
}

enum family family_of(const char *name)
{
    if (name_is_communication(name))
        return FAMILY_COMMUNICATION;
    /* The types of a kernel's parameters say little of what it does. */
    char *bare = name_shorten(name, UINT_MAX);
    size_t i = 0;
    while (i < COUNT_OF(patterns) && !name_has_any(bare, patterns[i].words))
        i++;
    free(bare);
    return i < COUNT_OF(patterns) ? patterns[i].family : FAMILY_OTHER;
}
