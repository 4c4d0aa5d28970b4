#include "api/report/charts.h"

#include <math.h>
#include <stdio.h>

/* In the units of the picture. */
enum { WIDTH = 350, HEIGHT = 250, LEFT = 56, RIGHT = 326, TOP = 10, BOTTOM = 210 };
enum { MOST_TICKS = 6, MOST_DOTS = 12, LOGARITHMIC_RATIO = 1000 };

/* Dots of one series that would lie in the same square of this side are drawn as one. */
enum { DOT_CELL = 3 };

static const struct {
    const char *title;
    Unit unit;
} ACROSS[] = {[ACROSS_EPOCHS] = {"epoch", UNIT_NUMBER},
              [ACROSS_TRIALS] = {"trial", UNIT_NUMBER},
              [ACROSS_SECONDS] = {"training time", UNIT_SECONDS},
              [ACROSS_FALSE_POSITIVE_RATE] = {"false positive rate", UNIT_SHARE},
              [ACROSS_RECALL] = {"recall", UNIT_SHARE},
              [ACROSS_TRUE] = {"true value", UNIT_VALUE},
              [ACROSS_PREDICTED] = {"predicted value", UNIT_VALUE},
              [ACROSS_RESIDUAL] = {"residual", UNIT_VALUE}};

/* From `first` to `last` times `step`, of the values or of their logarithms. */
typedef struct {
    double step, first, last;
    bool is_logarithmic;
} Axis;

typedef struct {
    Html *page;
    Axis y;
    double first_x, last_x;
} Canvas;

typedef struct {
    double low, high, first_x, last_x;
    bool thinned, has_gaps;
} Extent;

static Extent extent_of(const ChartLine *lines, int count) {
    Extent extent = {.low = INFINITY, .high = -INFINITY, .first_x = INFINITY, .last_x = -INFINITY};
    for (const ChartLine *line = lines; line < lines + count; line++) {
        extent.thinned |= line->curve->thinned;
        extent.has_gaps |= line->curve->has_gaps;
        for (int64_t i = 0; i < line->curve->count; i++) {
            Point point = line->curve->points[i];
            extent.low = fmin(extent.low, point.y);
            extent.high = fmax(extent.high, point.y);
            extent.first_x = fmin(extent.first_x, point.x);
            extent.last_x = fmax(extent.last_x, point.x);
        }
    }
    return extent;
}

bool curve_has_values(const Curve *curve) {
    return isfinite(extent_of(&(ChartLine){.curve = curve}, 1).low);
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double span) {
    double least = span / MOST_TICKS, unit = pow(10, floor(log10(least)));
    return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

static Axis axis_of(Extent extent, Unit unit) {
    if (unit == UNIT_SHARE)
        return (Axis){0.2, 0, 5, false};
    double low = extent.low, high = extent.high;
    bool is_logarithmic =
        unit != UNIT_PERCENT && unit != UNIT_VALUE && low > 0 && high > LOGARITHMIC_RATIO * low;
    if (is_logarithmic) {
        low = log10(low);
        high = log10(high);
    } else if (unit == UNIT_VALUE) {
        high = high > low ? high : low + fmax(fabs(low), 1e-30);
    } else if (unit != UNIT_PERCENT) {
        low = fmin(low, 0);
        high = high - low > 1e-30 ? high : low + 1;
    } else if (high - low < 0.05) {
        low = fmax(fmin(low, 1) - 0.05, fmin(low, 0));
        high = fmax(high, low + 0.05);
    }
    double step = round_step(fmax(high - low, 1e-9 * fabs(high)));
    step = is_logarithmic ? fmax(step, 1) : step;
    double first = floor(low / step + 1e-9);
    return (Axis){step, first, fmax(ceil(high / step - 1e-9), first + 1), is_logarithmic};
}

static double x_of(const Canvas *canvas, double x) {
    return LEFT + (RIGHT - LEFT) * (x - canvas->first_x) / (canvas->last_x - canvas->first_x);
}

static double y_of_steps(const Canvas *canvas, double steps) {
    return BOTTOM - (BOTTOM - TOP) * (steps - canvas->y.first) / (canvas->y.last - canvas->y.first);
}

static double y_of(const Canvas *canvas, double value) {
    return y_of_steps(canvas, (canvas->y.is_logarithmic ? log10(value) : value) / canvas->y.step);
}

static ShortText tick_label(double value, Unit unit) {
    ShortText label;
    if (unit == UNIT_PERCENT || unit == UNIT_SHARE)
        (void)snprintf(label.text, sizeof label.text, "%.3g%%", 100 * value);
    else if (unit == UNIT_VALUE)
        (void)snprintf(label.text, sizeof label.text, "%.7g", value + 0.0);
    else if (unit == UNIT_SECONDS && value > 0 && value < 0.9995e-3)
        (void)snprintf(label.text, sizeof label.text, "%.3g us", 1e6 * value);
    else if (unit == UNIT_SECONDS && value > 0 && value < 0.9995)
        (void)snprintf(label.text, sizeof label.text, "%.3g ms", 1000 * value);
    else
        (void)snprintf(label.text, sizeof label.text, "%.5g%s", value,
                       unit == UNIT_SECONDS && value != 0 ? " s" : "");
    return label;
}

static void put_y_axis(const Canvas *canvas, Unit unit) {
    for (int tick = 0; tick <= canvas->y.last - canvas->y.first; tick++) {
        double steps = canvas->y.first + tick, value = steps * canvas->y.step;
        double y = y_of_steps(canvas, steps);
        html(canvas->page,
             "<path class=\"grid\" d=\"M%d %.1fH%d\"/><text class=\"y\" x=\"%d\" "
             "y=\"%.1f\">%s</text>",
             LEFT, y, RIGHT, LEFT - 6, y + 4,
             tick_label(canvas->y.is_logarithmic ? pow(10, value) : value, unit).text);
    }
}

static void put_x_axis(const Canvas *canvas, Across across) {
    Unit unit = ACROSS[across].unit;
    /* Long labels need more room. */
    double span = canvas->last_x - canvas->first_x;
    bool are_short = fmax(canvas->last_x, -canvas->first_x) < 1e4 && unit != UNIT_SECONDS &&
                     (unit != UNIT_VALUE || span > 0.1);
    double step = round_step(span * (are_short ? 1 : 1.5));
    step = unit == UNIT_NUMBER ? fmax(step, 1) : step;
    double first = ceil(canvas->first_x / step - 1e-9);
    for (int tick = 0; tick <= MOST_TICKS && (first + tick) * step <= canvas->last_x + 1e-9 * span;
         tick++) {
        double value = (first + tick) * step, x = x_of(canvas, value);
        html(canvas->page,
             "<path class=\"axis\" d=\"M%.1f %dv4\"/><text class=\"x\" x=\"%.1f\" "
             "y=\"%d\">%s</text>",
             x, BOTTOM, x, BOTTOM + 18,
             (unit == UNIT_NUMBER ? show_count(value + 0.0) : tick_label(value, unit)).text);
    }
    html(canvas->page, "<path class=\"axis\" d=\"M%d %dH%d\"/><text x=\"%d\" y=\"%d\">%s</text>\n",
         LEFT, BOTTOM, RIGHT, (LEFT + RIGHT) / 2, HEIGHT - 6, ACROSS[across].title);
}

static bool has_value(const Curve *curve, int64_t index) {
    return index >= 0 && index < curve->count && !isnan(curve->points[index].y);
}

static void put_path(const Canvas *canvas, const Curve *curve) {
    html(canvas->page, "<path class=\"line\" d=\"");
    for (int64_t i = 0; i < curve->count; i++)
        if (has_value(curve, i))
            html(canvas->page, has_value(curve, i - 1) ? "L%.1f %.1f" : "M%.1f %.1f",
                 x_of(canvas, curve->points[i].x), y_of(canvas, curve->points[i].y));
    html(canvas->page, "\"/>");
}

static void put_mark(const Canvas *canvas, Point point, bool is_ring) {
    html(canvas->page, "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"/>",
         is_ring ? "ring" : "dot", x_of(canvas, point.x), y_of(canvas, point.y),
         is_ring ? 4.5 : 2.2);
}

static void put_epoch_marks(const Canvas *canvas, const ChartLine *line) {
    const Curve *curve = line->curve;
    for (int64_t i = 0; i < curve->count; i++) {
        bool is_ringed = curve->points[i].x == line->ringed_epoch;
        bool is_alone = !has_value(curve, i - 1) && !has_value(curve, i + 1);
        if (has_value(curve, i) && (is_ringed || is_alone || curve->count <= MOST_DOTS))
            put_mark(canvas, curve->points[i], is_ringed);
    }
}

static void put_scatter(const Canvas *canvas, const ChartLine *line) {
    bool taken[WIDTH / DOT_CELL + 1][HEIGHT / DOT_CELL + 1] = {{false}};
    for (int64_t i = 0; i < line->curve->count; i++) {
        if (!has_value(line->curve, i))
            continue;
        Point point = line->curve->points[i];
        int column = (int)fmin(fmax(x_of(canvas, point.x), 0), WIDTH) / DOT_CELL;
        int row = (int)fmin(fmax(y_of(canvas, point.y), 0), HEIGHT) / DOT_CELL;
        if (!taken[column][row])
            put_mark(canvas, point, line->form == FORM_RINGS);
        taken[column][row] = true;
    }
}

static void put_line(const Canvas *canvas, const ChartLine *line) {
    html(canvas->page, "<g class=\"c%d d%d%s\">", line->look % COLOUR_COUNT,
         line->look / COLOUR_COUNT, line->is_thin ? " thin" : "");
    if (line->form == FORM_DOTS || line->form == FORM_RINGS)
        put_scatter(canvas, line);
    else
        put_path(canvas, line->curve);
    if (line->form == FORM_EPOCHS)
        put_epoch_marks(canvas, line);
    html(canvas->page, "</g>\n");
}

void line_chart(Html *page, const Chart *chart, const ChartLine *lines, int count) {
    Extent extent = extent_of(lines, count);
    html(page, "<figure><figcaption><b>%s</b> %s</figcaption>", chart->title, chart->subtitle);
    if (!isfinite(extent.low)) {
        html(page, "<p class=\"missing\">No %s has a value.</p></figure>\n",
             chart->across == ACROSS_EPOCHS ? "epoch" : "trial");
        return;
    }
    double least_x = chart->across == ACROSS_SECONDS ? 1e-3 : 1;
    Canvas canvas = {page, axis_of(extent, chart->unit), 0, fmax(extent.last_x, least_x)};
    if (ACROSS[chart->across].unit == UNIT_VALUE) {
        Axis x = axis_of((Extent){.low = extent.first_x, .high = extent.last_x}, UNIT_VALUE);
        canvas.first_x = x.first * x.step;
        canvas.last_x = x.last * x.step;
    }
    html(page, "<svg class=\"chart\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s %s\">",
         WIDTH, HEIGHT, chart->title, chart->subtitle);
    put_y_axis(&canvas, chart->unit);
    put_x_axis(&canvas, chart->across);
    for (int i = 0; i < count; i++)
        put_line(&canvas, &lines[i]);
    html(page, "</svg>");
    if (canvas.y.is_logarithmic || extent.thinned || extent.has_gaps)
        html(page, "<p class=\"note\">%s%s%s</p>",
             canvas.y.is_logarithmic ? "The scale is logarithmic. " : "",
             extent.thinned ? "Thinned to the lowest and highest of each stretch of epochs. " : "",
             extent.has_gaps ? "Values that are not defined or not finite are left out." : "");
    html(page, "</figure>\n");
}

void line_sample(Html *page, int look) {
    html(page,
         "<svg class=\"sample c%d d%d\" viewBox=\"0 0 24 8\" aria-hidden=\"true\"><path "
         "class=\"line\" d=\"M0 4H24\"/></svg>",
         look % COLOUR_COUNT, look / COLOUR_COUNT);
}
