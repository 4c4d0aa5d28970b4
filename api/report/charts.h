/* Line charts and heat maps. */
#ifndef API_REPORT_CHARTS_H
#define API_REPORT_CHARTS_H

#include "api/report/history.h"
#include "api/report/html.h"

/* A look is a colour, and from COLOUR_COUNT on a dashed one. The style sheet has classes cN and dN
 * for them. */
enum { COLOUR_COUNT = 8, LOOK_GREY = COLOUR_COUNT - 1, LOOK_REFERENCE = COLOUR_COUNT + LOOK_GREY };

/* A curve by epoch has dots too where its points are few. */
typedef enum { FORM_EPOCHS, FORM_LINE, FORM_DOTS, FORM_RINGS } Form;

typedef struct {
    const Curve *curve;
    int look;
    bool is_thin;
    double ringed_epoch; /* 0 for none */
    Form form;
} ChartLine;

/* A share is in percent too, but its axis always spans 0 to 100. That of a value, which is in the
 * user's units, need not reach 0. */
typedef enum { UNIT_NUMBER, UNIT_PERCENT, UNIT_SHARE, UNIT_SECONDS, UNIT_VALUE } Unit;

/* The horizontal axis, which starts at 0 unless it has values. */
typedef enum {
    ACROSS_EPOCHS,
    ACROSS_TRIALS,
    ACROSS_SECONDS,
    ACROSS_FALSE_POSITIVE_RATE,
    ACROSS_RECALL,
    ACROSS_TRUE,
    ACROSS_PREDICTED,
    ACROSS_RESIDUAL
} Across;

typedef struct {
    const char *title, *subtitle;
    Unit unit;
    Across across;
} Chart;

bool curve_has_values(const Curve *curve);
/* A figure, which says so where there is nothing to draw. */
void line_chart(Html *page, const Chart *chart, const ChartLine *lines, int count);
/* A short piece of a line, for a legend. */
void line_sample(Html *page, int look);

typedef struct {
    int side;
    const double *values; /* [side][side] */
    const StringList *labels;
    const char *row_title, *column_title;
    ShortText (*show)(double value);
    int most_with_numbers; /* a larger side has colours alone */
    bool shades_by_row;    /* by the share of the row, and not of the largest value */
} HeatMap;

void heat_map(Html *page, const HeatMap *map);

#endif
