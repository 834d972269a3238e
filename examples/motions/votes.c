#include "votes.h"

#include "motions.h"

#ifdef __AVR__
#include <avr/pgmspace.h>
#else
#define PROGMEM
#define pgm_read_word(at) (*(at))
#endif

enum { AXES = 6, RECENT = 5 };

static const int16_t replay[][AXES] PROGMEM = {
#include "replay.h"
};

void follow_motions(void (*report)(const char *label))
{
    motions_stream stream;
    motions_int sample[MOTIONS_INPUTS];
    int recent[RECENT], oldest = 0, reported = MOTIONS_PENDING;

    for (int i = 0; i < RECENT; i++)
        recent[i] = MOTIONS_PENDING;
    motions_reset(&stream);
    for (size_t time = 0; time < sizeof replay / sizeof replay[0]; time++) {
        /* Read your sensor here. Whole-number columns go in as they are. */
        for (int axis = 0; axis < AXES; axis++)
            sample[MOTIONS_SLOT_AX + axis] = (motions_int)pgm_read_word(&replay[time][axis]);
        const int answer = motions_push_int(&stream, sample);
        if (answer == MOTIONS_PENDING)
            continue;

        int votes = 0;
        recent[oldest] = answer;
        oldest = oldest + 1 < RECENT ? oldest + 1 : 0;
        for (int i = 0; i < RECENT; i++)
            votes += recent[i] == answer;
        if (2 * votes > RECENT && answer != reported)
            report(motions_label(reported = answer));
    }
}
