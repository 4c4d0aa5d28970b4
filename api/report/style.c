/* The style sheet, for screens of any width and for print. */
#include "api/report/sections.h"

static void put_layout(Html *page) {
    html(page,
         "*{box-sizing:border-box;-webkit-print-color-adjust:exact;print-color-adjust:exact}\n"
         "body{margin:0 auto;max-width:1080px;padding:36px clamp(14px,4vw,40px);color:#1c2430;"
         "background:#fff;font:15px/1.5 system-ui,'Segoe UI',Helvetica,Arial,sans-serif;"
         "overflow-wrap:anywhere}\n"
         "h1{margin:0 0 14px;font-size:clamp(22px,4vw,30px);line-height:1.2}\n"
         "h2{margin:40px 0 12px;padding-top:14px;border-top:1px solid #d5dae1;font-size:21px}\n"
         "h3{margin:20px 0 6px;font-size:15px}h4{margin:0 0 4px;font-size:14px}p{margin:6px 0}\n"
         "code{font:12px ui-monospace,Menlo,Consolas,monospace;color:#5a6575}\n"
         "small,.note,.scale,.absent,footer,figcaption{color:#5a6575}\n"
         ".note,.scale,footer{font-size:13px}footer{margin-top:44px}.lead{margin:10px 0}.lead "
         "b{white-space:nowrap}\n"
         ".kicker{margin:0;color:#0b66ad;font-size:12px;font-weight:700;letter-spacing:.08em;"
         "text-transform:uppercase}.name{font-weight:600}\n"
         "nav{margin-top:18px}nav a{display:inline-block;margin-right:14px;color:#0b66ad;"
         "text-decoration:none}\n"
         ".warning,.missing{margin:8px 0;padding:9px 14px;border-radius:6px}\n"
         ".warning{background:#fff5dc;border-left:4px solid #d9930d}\n"
         ".missing{background:#f2f4f7;color:#4b5564}\n"
         ".badge{display:inline-block;width:20px;border-radius:4px;background:var(--c);color:#fff;"
         "font-size:12px;line-height:20px;text-align:center}\n"
         ".facts{display:grid;grid-template-columns:auto 1fr;gap:2px 16px;margin:0}\n"
         "dt{color:#5a6575}dd{margin:0;min-width:0}.facts dt{white-space:nowrap}\n"
         ".cards{display:flex;flex-wrap:wrap;gap:12px;margin-bottom:14px}\n"
         ".cards p{flex:1 1 200px;margin:0;padding:10px 16px;border-radius:6px;background:#f5f7fa;"
         "border-top:3px solid var(--c)}\n"
         ".cards span{display:block;color:#5a6575;font-size:13px}.cards b{font-size:28px}\n"
         ".cards small{font-size:15px;font-weight:400}\n"
         ".runs,.charts,.halves{display:grid;gap:10px 32px;"
         "grid-template-columns:repeat(auto-fit,minmax(min(100%%,400px),1fr))}\n"
         ".charts{gap:4px "
         "16px;grid-template-columns:repeat(auto-fill,minmax(min(100%%,300px),1fr))}\n"
         ".halves{grid-template-columns:repeat(auto-fit,minmax(min(100%%,320px),1fr))}\n"
         ".runs>*,.halves>*,.beside>*{min-width:0}\n"
         ".beside{display:flex;flex-wrap:wrap;gap:12px 40px}.beside>div+div{flex:1 1 310px;"
         "max-width:460px}\n"
         ".options{columns:280px;column-gap:32px;margin:0;font-size:13px}\n"
         ".options div{display:flex;gap:12px;justify-content:space-between;padding:2px 0;"
         "border-bottom:1px solid #eceff3;break-inside:avoid}\n"
         ".options dt{flex:none;max-width:60%%}\n"
         ".differing{columns:auto;font-size:14px}.differing div{justify-content:start;padding:5px "
         "0}\n"
         ".differing dt{width:min(170px,40%%)}.value{display:inline-block;margin:1px 18px 1px 0}\n"
         "@media print{body{padding:0;font-size:13px}nav{display:none}.scroll{overflow:visible}"
         "h2,h3,h4,.lead,.legend{break-after:avoid}figure,tr,.heat,.cards,.mistakes,.runs>*{break-"
         "inside:"
         "avoid}}\n");
}

static void put_tables(Html *page) {
    html(page,
         ".scroll{overflow-x:auto}\n"
         "table{width:100%%;border-collapse:collapse;font-size:14px;"
         "font-variant-numeric:tabular-nums}\n"
         "th,td{padding:5px 8px;border-bottom:1px solid #eceff3;text-align:right}\n"
         "td{white-space:nowrap}th{font-weight:400;overflow-wrap:normal}\n"
         "th:first-child,.mistakes th:nth-child(2),.ranks th:nth-child(2){text-align:left}\n"
         "th:first-child{padding-left:0}td.absent{text-align:center}\n"
         "tbody th>bdi{display:inline-block;max-width:32ch;overflow-wrap:anywhere;"
         "vertical-align:top}\n"
         "thead th,thead td{border-bottom-color:#b9c1cc;color:#5a6575;font-size:13px;"
         "vertical-align:bottom}\n"
         ".scores td,.meters td{white-space:normal;overflow-wrap:normal}small{white-space:nowrap}\n"
         ".meters td+td{width:calc(68%%/var(--columns))}.meters th,.meters td,.bars th,.bars "
         "td{padding-block:3px}\n"
         ".meter{height:4px;min-width:44px;margin-bottom:2px;background:#e7ebf0}\n"
         ".meter i{display:block;height:4px;background:var(--c)}\n"
         ".meters bdi,.scores bdi,.bars bdi{min-width:11ch;white-space:normal}\n"
         ".scores tbody th{white-space:nowrap}.mistakes bdi{min-width:6ch}\n"
         "@media (max-width:500px){table{font-size:12px}th,td{padding-inline:4px}}\n"
         ".phases{margin-top:10px}.halves .charts{display:block}.halves .chart{max-width:440px}\n"
         ".wide{width:45%%;min-width:70px}.ranks .wide{width:100%%}.ranks th{white-space:nowrap}\n"
         ".stack{display:flex;height:15px}.stack i{background:var(--c)}\n"
         ".key{display:inline-block;width:10px;height:10px;margin-right:6px;border-radius:2px;"
         "background:var(--c)}\n"
         ".heat{width:auto;font-size:13px}.heat th,.heat td{border:0}\n"
         ".heat tbody td{min-width:38px;height:32px;padding:0 6px;border:1px solid #eceff3;"
         "text-align:center}\n"
         ".heat th{padding:2px 6px;text-align:center}.heat th:first-child{text-align:right}\n"
         ".heat .title{font-weight:600;white-space:nowrap}\n"
         ".heat th bdi{display:inline-block;min-width:0;max-width:min(24ch,30vw);overflow:hidden;"
         "text-overflow:ellipsis;white-space:nowrap;vertical-align:middle}\n"
         ".turned thead th+th{padding:4px 0}\n"
         ".turned thead bdi{max-height:16ch;writing-mode:vertical-rl;transform:rotate(180deg)}\n"
         ".dense{--cell:clamp(9px,520px/var(--side),26px)}\n"
         ".dense tbody td{min-width:var(--cell);height:var(--cell);padding:0}\n"
         ".dense tbody th{padding:0 5px;line-height:0}.dense thead th+th{font-size:0}\n"
         ".dense th bdi{font-size:min(12px,var(--cell)*.9);line-height:var(--cell)}\n"
         ".dense thead .title{font-size:13px}\n"
         ".scale i{display:inline-block;width:14px;height:10px}\n");
}

static void put_colours(Html *page) {
    html(page,
         "figure{margin:8px 0}figcaption{font-size:14px}figcaption b{color:#1c2430}\n"
         ".chart{display:block;width:100%%;max-width:520px}\n"
         ".chart text{fill:#5a6575;font-size:12px;text-anchor:middle}.chart .y{text-anchor:end}\n"
         ".grid{stroke:#e7ebf0}.axis{stroke:#98a2b0}\n"
         ".line{fill:none;stroke:var(--c);stroke-width:2;stroke-linejoin:round}\n"
         ".thin .line{stroke-width:1.1;opacity:.8}.dot{fill:var(--c)}\n"
         ".ring{fill:#fff;stroke:var(--c);stroke-width:2}\n"
         ".d1 .line{stroke-dasharray:7 3}.d2 .line{stroke-dasharray:2 3}\n"
         ".legend{font-size:14px}.legend>span{display:inline-block;margin-right:16px}\n"
         ".sample{width:24px;height:8px;margin:0 6px 1px 0}\n"
         ".c0{--c:#0b66ad}.c1{--c:#dd7a0b}.c2{--c:#0f9470}.c3{--c:#b0569c}.c4{--c:#b8372a}"
         ".c5{--c:#4ba3d9}.c6{--c:#7c7214}.c7{--c:#8c95a3}\n"
         ".h1{background:#e6f0f9}.h2{background:#cbe0f2}.h3{background:#a9cce9}"
         ".h4{background:#82b4de}.h5{background:#5a9bd1}.h6{background:#2f79b9}"
         ".h7{background:#175f9f}.h8{background:#0a467e}.h6,.h7,.h8{color:#fff}\n");
}

void report_style(Html *page) {
    html(page, "<style>\n");
    put_tables(page);
    put_colours(page);
    put_layout(page);
    html(page, "</style>\n");
}
