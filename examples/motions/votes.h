#ifdef __cplusplus
extern "C"
#endif
/* Pushes every sample, and reports the label each time that another wins a majority of recent windows. */
void follow_motions(void (*report)(const char *label));
