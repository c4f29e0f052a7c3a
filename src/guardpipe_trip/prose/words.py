"""The word classes that the prose rules use, all in folded form."""

from __future__ import annotations

from guardpipe_trip.facts.countries import countries
from guardpipe_trip.names import fold


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


FUNCTION_WORDS = _words("""
    a about above across after afterwards again against all along alongside also although among an
    and another any are around as at be because before behind below beneath beside between beyond
    both but by can could despite do does dont during each either else even every few finally for
    from he her here heres his how however i id if ill im in inside instead into is it its ive just
    later lets like many may meanwhile might more most much must my near nearby next no not now of
    off on once onto opposite or otherwise our out outside over past per perhaps please plus she
    should since so some still such than that thats the their then there theres these they this
    those though through throughout to today tomorrow tonight too toward towards under unless unlike
    until up upon via we well were what whats when where whether which while who why will with
    within without would yes yet you youll your youre
""")

VERBS = _words("""
    add admire allow apply arrive ask attend avoid begin board book bring browse buy carry catch
    check choose climb combine consider continue cross depart dine discover drink drive drop eat end
    enjoy enter expect experience explore find finish fly follow get give go grab have head hike
    hire hit hop join keep leave look make meet miss order pack pair pay photograph pick plan reach
    recommend relax remember rent reserve return ride sample save savor savour say see sip skip
    sleep spend start stay stop stroll take taste tour try unwind use visit walk wander watch wear
""")

SIGHTS = _words("""
    abbey aquarium arena basilica bazaar beach bridge castle cathedral cemetery center centre chapel
    church citadel conservatory convent fort fortress fountain gallery garden gardens grove hall
    library lighthouse mansion market mausoleum memorial monastery monument mosque museum
    observatory pagoda palace park pavilion planetarium ruins sanctuary shrine square stadium
    synagogue temple theater theatre tomb tower viewpoint zoo ji jinja jingu taisha dera
""")
"""Kinds of sight, which English may add to a verified name: "Kinkaku-ji Temple"."""

BUSINESSES = _words("""
    alehouse apartments arcade arms atelier bakehouse bakery bar baths bistro bookshop bookstore
    books boutique brasserie brewery brewing cabaret cafe canteen cantina casino cellar cellars
    cinema club company creamery deli delicatessen diner distillery eatery emporium grill guesthouse
    hammam hostel hotel house inn izakaya kitchen lodge lookout lounge mall motel onsen parlor
    parlour patisserie pizzeria pub resort restaurant roasters roastery rooftop room rooms ryokan
    saloon shack shop spa speakeasy steakhouse store studio suites tavern taverna teahouse tearoom
    terrace vineyard vineyards winery workshop
""")

LEADING_KINDS = _words("""
    adega albergo auberge bodega boulangerie caffe casa castello castelo castillo catedral
    cervejaria chateau chez chiesa convento eglise enoteca fonda galeria galerie galleria gasthaus
    gasthof hacienda hostal iglesia igreja jardim jardin kafe konditorei locanda maison marche
    mercado mercato meson mirador miradouro mosteiro musee museo museu osteria palacio palais
    palazzo parc parque parrilla pensao pension piazza plaza posada pousada praca pura quinta
    restaurante riad ristorante taberna tasca teatro templo torre trattoria villa warung wat
""")
"""Kinds of venue in languages that put the kind first. Words in -eria and -erie count too."""

NOT_VENUES = _words("""
    age air airlines airport airways alps app avenue bay boulevard card carnival century city class
    coast cuisine day district dynasty empire era eve express fair ferry festival games guide
    heritage island islands kingdom line maps matsuri metro mountains neighborhood neighbourhood
    ocean parade pass period prefecture province quarter rail railway region republic revival
    revolution river road route sea season site standard station street style subway ticket tickets
    time town valley war ward week year
""")
"""A name that ends in one of these is an area, a service or a time."""

GENERIC = _words("""
    accommodation activities activity admission adventure afternoon airbnb am amazing ancient
    architecture area arrival art arts atm atms attraction attractions authentic autumn average
    baggage beautiful beer best bites booking botanical breakfast brunch budget bus buses casual
    central charming cheap checkin checkout choice classic closed cocktail cocktails coffee cooking
    cost costs cozy crawl credit cruise cultural culture customs daily dawn departure departures
    dessert desserts details dining dinner downtown drinks dusk early east entrance entry estimate
    estimated evening excursion exit exploration fall family famous fee fees final fine first flight
    flights food free full gate gems gift guided half hidden highlights historic historical history
    home hopping hour hours iconic immigration included info information last late latte leisure
    level local location lodging low lunch luxury main meal meals menu mid midday midnight modern
    morning museums music name nature night nightlife nights none noon north note notes old open
    opening option optional options overnight overview own pace parks pm popular price prices
    private public quiet range rate reception recommendation recommendations recommended relaxation
    relaxed relaxing reservation rest restaurants sandwich scenic seafood second self service
    shopping shrines sights sightseeing snack snacks south souvenir spring suggested suggestion
    summer sunrise sunset taxi tbd tea temples terminal tip tips top total tours traditional train
    tram transfer transit transport transportation travel trip type vegan vegetarian view views
    visits walking weekend welcome west wi fi wifi wine winter january february march april may june
    july august september october november december monday tuesday wednesday thursday friday
    saturday sunday christmas easter ramadan burger chicken curry duck dumplings fish noodles pasta
    pizza pork ramen rice roast salad soup sushi tacos tapas google uber unesco michelin
""")
"""Words that headings and labels capitalise. A name needs some other word."""

COUNTRIES = _words("africa america asia england eu europe scotland wales") | {
    fold(name) for country in countries().values() for name in country.names
}

DEMONYMS = _words("brit briton dane finn kiwi pole spaniard swede turk") | {
    fold(name) for country in countries().values() for name in country.demonyms
}

CITIES = _words("""
    amsterdam athens auckland bali bangkok barcelona beijing berlin bogota boston brussels budapest
    buenos_aires cairo cape_town chicago copenhagen delhi doha dubai dublin edinburgh florence
    frankfurt geneva hanoi helsinki istanbul jakarta kuala_lumpur kyoto lima lisbon london
    los_angeles madrid manila marrakech melbourne miami milan montreal moscow mumbai munich nairobi
    naples new_york osaka oslo paris porto prague rio_de_janeiro rome san_francisco santiago
    sao_paulo seattle seoul seville shanghai stockholm sydney taipei tokyo toronto vancouver venice
    vienna warsaw washington zurich
""")
"""Large cities, which prose names in passing."""
